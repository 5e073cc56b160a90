from streamborn.answers.policy import AnswerPolicy as AnswerPolicy
