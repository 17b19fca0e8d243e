"""The command line of scripts/crash."""

import argparse
import random
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

from .loop import Loop
from .process import Fault


def main() -> int:
    parser = argparse.ArgumentParser("scripts/crash", description="Kill commands, and verify what is left.")
    parser.add_argument("kills", metavar="KILLS", type=int, nargs="?", default=1000, help="1000 unless given")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="random unless given")
    args = parser.parse_args()
    if args.kills < 1:
        parser.error("KILLS must be at least 1")

    work, start = Path(tempfile.mkdtemp(prefix="lakefs-mount-crash-")).resolve(), time.monotonic()
    loop = Loop(work, args.seed)
    print(f"{args.kills} kills with seed {args.seed}, in {work}", flush=True)
    try:
        loop.run(args.kills)
    except KeyboardInterrupt:
        shutil.rmtree(work)
        return 130
    except Exception as error:  # damage may also show as a reader's error, or as a hang
        print(f"{loop.report()}\n1 fault", flush=True)
        print(error if isinstance(error, Fault) else traceback.format_exc(), file=sys.stderr)
        print(
            f"The last victim was {loop.victim!r}, the seed is {args.seed}, and the lake is kept in {work}.",
            file=sys.stderr,
        )
        return 1
    shutil.rmtree(work)
    print(f"{loop.report()}\n0 faults in {time.monotonic() - start:.0f} s")
    return 0


sys.exit(main())
