from streamborn.answers.thresholds import ClassThreshold as ClassThreshold
from streamborn.answers.thresholds import RecallThreshold as RecallThreshold
from streamborn.answers.thresholds import Threshold as Threshold
