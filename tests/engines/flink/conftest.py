from engines.shared_lake import *  # noqa: F403
