"""The kinds of path, and what else the model sees along one."""

# A table holds the words, and a `Graph` their numbers.
KINDS = ("sidewalk", "crossing", "footway")
SIDEWALK, CROSSING, FOOTWAY = range(3)
# Only a user's lines are of this kind: the model cannot tell steps from a footway.
STEPS = "steps"
# The columns that windows propose for measuring. No user's field has such a name.
EVIDENCE = ("model: visible", "model: marked", "model: log width", "model: width error")
VISIBLE, MARKED, LOG_WIDTH, WIDTH_ERROR = EVIDENCE
