"""Where things lie in a port's array of words. `engine` says what each call reads and writes."""

MOST_WORDS = 64  # in a packed state
MOST_STREAMS = 64
MOST_ACTIONS = 1 << 17  # in one state; also the most numbers in an observation

# The calls. Each of these words holds the address of compiled code, or 0.
START, DESCRIBE, ADVANCE, ROLLOUT, OBSERVE, ESTIMATE, EXPAND, RESTRICT, PLAY = range(9)

# The port's own words.
RECORD, SCRATCH, CALLBACK, HANDLE, ENTRY, DONE, RNG, POLICY_RNG = range(9, 17)

# Whole numbers.
ACTION, COUNT, PLAYER, RANDOM, STEP_LIMIT, STEPS, CUT = range(17, 24)

# Floats.
DURATION, DISCOUNT, TIME, HORIZON = range(24, 28)

# Runs of words: a packed state, three of a float for each stream, and the legal actions.
STATE = 32
REWARD = STATE + MOST_WORDS
FINAL = REWARD + MOST_STREAMS
RETURN = FINAL + MOST_STREAMS
ACTIONS = RETURN + MOST_STREAMS
OBSERVATION = ACTIONS + MOST_ACTIONS
WORDS = OBSERVATION + MOST_ACTIONS
