"""From a model's predictions to answers, and the figures that say how good those are."""
