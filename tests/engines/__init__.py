"""Real engines on our tables. scripts/engines runs these tests, and scripts/test leaves them out.

Each engine is a package here, which holds its tests. Its __init__.py imports nothing of the engine, and has:

    install()  installs the engine, and returns the Python that runs its tests, or None for .tools/python
    SERVERS    optional: True runs the tests beside PostgreSQL and S3
    TESTS      optional: what pytest runs in place of the package, as paths from the repository's root

The tests' own fixtures start and stop the engine.
"""
