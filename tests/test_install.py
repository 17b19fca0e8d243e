"""Each way in docs/guides/install.md, outside the checkout, and then the README's example with its binary."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import REPO, run, run_plain
from recipes import bash, first_blocks
from transcripts import check_transcript, outputs_of

RELEASE = "7.8.9~test"
INSTRUCTIONS = dict(first_blocks((REPO / "docs/guides/install.md").read_text()))
MANUAL = ["README.md", *(str(path.relative_to(REPO)) for path in REPO.glob("docs/**/*.*"))]


def tool(name, *args, **options):
    if not shutil.which(name) and not os.environ.get("CI"):
        pytest.skip(f"needs {name}")
    return run(*args, binary=name, **options)


def package(*args, **options):
    return run(*args, binary=REPO / "scripts/package", **options)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    made = package("--quick", "--release", RELEASE, "dist", cwd=folder, umask=0o077).stdout
    assert sorted(map(Path, made.splitlines())) == sorted((folder / "dist").iterdir())
    yield folder / "dist"
    shutil.rmtree(folder)


def check_example(binary, work):
    folder = work / "example"
    folder.mkdir()
    assert outputs_of(["command -v lakefs-mount"], folder, binary) == [f"{binary}\n"]
    check_transcript("README.md", folder, binary)


def check_prefix(prefix, zsh_folder):
    assert run("--version", binary=prefix / "bin/lakefs-mount").stdout == f"lakefs-mount version {RELEASE}\n"
    for shell, path in {
        "bash": "bash-completion/completions/lakefs-mount",
        "zsh": f"zsh/{zsh_folder}/_lakefs-mount",
        "fish": "fish/vendor_completions.d/lakefs-mount.fish",
    }.items():
        assert (prefix / "share" / path).read_text() == run_plain("completion", shell).stdout
    for path, source in {
        "lib/systemd/system/lakefs-mount@.service": "packaging/lakefs-mount@.service",
        "lib/systemd/system/lakefs-mount-serve@.service": "packaging/lakefs-mount-serve@.service",
        "share/lakefs-mount/example.env": "packaging/example.env",
        **{f"share/doc/lakefs-mount/{page}": page for page in MANUAL},
    }.items():
        assert (prefix / path).read_text() == (REPO / source).read_text()
    assert "==== go.etcd.io/bbolt\n" in (prefix / "share/doc/lakefs-mount/third-party-licenses").read_text()
    assert (prefix / "share/man/man1/lakefs-mount.1.gz").is_file()


def test_the_deb(root, dist, work):
    if not shutil.which("dpkg-shlibdeps") and not os.environ.get("CI"):
        pytest.skip("needs dpkg-dev")
    (deb,) = dist.glob(f"lakefs-mount_{RELEASE}_*.deb")
    depends = tool("dpkg-deb", "--field", deb, "Depends").stdout
    assert re.match(r"fuse3, .*libc6 \(>= .*libstdc\+\+6 \(>= ", depends)
    listing = [line.split() for line in tool("dpkg-deb", "--contents", deb).stdout.splitlines()]
    assert {(mode, owner) for mode, owner, *_ in listing} == {
        (mode, "root/root") for mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--")
    }

    system = work / "system"
    (system / "var/lib/dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={system}", f"--log={work}/dpkg.log"]
    tool(*dpkg, "--force-depends", "--force-unsafe-io", "--path-include=*", "--install", deb)
    # With no script and no link, nothing can have been started or enabled.
    assert {path.suffix for path in system.glob("var/lib/dpkg/info/lakefs-mount.*")} == {".list", ".md5sums"}
    assert sorted(os.listdir(system)) == ["usr", "var"]
    check_prefix(system / "usr", "vendor-completions")
    check_example(system / "usr/bin/lakefs-mount", work)
    tool(*dpkg, "--remove", "lakefs-mount")
    assert not (system / "usr").exists()


def test_the_tarball(dist, work):
    prefix = work / "local"
    prefix.mkdir()
    bash(
        INSTRUCTIONS["The tarball"].removeprefix("sudo ").replace("/usr/local", str(prefix)), cwd=dist.parent
    )
    check_prefix(prefix, "site-functions")
    check_example(prefix / "bin/lakefs-mount", work)

    page = as_man_shows(prefix / "share/man/man1/lakefs-mount.1.gz")
    commands = re.findall(r"^  (?:lakefs-mount )?(\w[\w-]*) +[A-Z]", run_plain("--help").stdout, re.M)
    assert {"mount", "take-over", "write-folders"} <= set(commands)  # the last is a help topic
    for command in set(commands) - {"help"}:
        for line in run_plain(command, "--help").stdout.splitlines():
            if not re.match(r'(Usage|Flags|Available Commands):$|Use "|  \w+  +Generate', line):
                assert " ".join(line.split()) in page


def test_a_clone(work):
    if not (REPO / ".git").exists():
        pytest.skip("this is not a git checkout")
    clone = work / "clone"
    tool("git", "clone", "--quiet", "--depth=1", REPO.as_uri(), clone)
    flags = run("env", "GOFLAGS", binary="go").stdout.strip()
    environment = os.environ | {"GOBIN": str(work / "bin"), "GOFLAGS": f"{flags} -ldflags=-s"}
    install = INSTRUCTIONS["From source"]
    if os.geteuid() == 0:
        # Go's cache knows a package by its folder. At the checkout's path, the clone is not compiled anew.
        script = f'mount --bind "$0" "$1" && cd "$1" && {install}'
        tool("unshare", "--mount", "bash", "-c", script, clone, REPO, env=environment)
    else:
        bash(install, cwd=clone, env=environment)
    shutil.rmtree(clone)
    check_example(work / "bin/lakefs-mount", work)


def as_man_shows(page):
    environment = os.environ | {"MANWIDTH": "2000", "LC_ALL": "C.UTF-8"}  # where no line is broken
    shown = tool("man", "--warnings=w", "--local-file", page, env=environment)
    assert shown.stderr == ""
    assert (
        tool("man", "--warnings=w", "--local-file", page, env=environment | {"MANWIDTH": "80"}).stderr == ""
    )
    return " ".join(shown.stdout.split())


AWKWARD = r""".SH starts with a dot, and has --dashes
'starts with a quote, "these" `too`, a\n \fB \" \\ ~/a^b, café → and ends in \

  .an indented \e

Usage:
  tool [command]

Examples:
  tool 'a\b' \
.dot

Available Commands:
  novel Was added \later

Flags:
  -q, --quote "a\b"   .takes " or \ (default "\t")
                      'and goes on
"""


def test_the_man_page_shows_any_help_as_it_is(work):
    (work / "help").write_text(AWKWARD)
    program = work / "tool"
    program.write_text(
        f"#!/bin/sh\n[ $1 = novel ] && printf 'New.\\n\\nUsage:\\n  tool novel X\\n' || cat {work}/help\n"
    )
    program.chmod(0o755)
    (work / "tool.1").write_text(
        tool("go", "run", "./packaging/manpage", program, "1", "2026-03-01", cwd=REPO).stdout
    )
    page = as_man_shows(work / "tool.1")
    for line in [*AWKWARD.splitlines(), "tool novel X New."]:
        assert line.endswith(":") or " ".join(line.split()) in page


def test_bad_arguments_build_nothing(work):
    assert "--release takes a version like" in package("--release", "v1/2", work / "a", status=2).stderr
    assert "--release takes a version like" in package(work / "a", "--release", status=2).stderr
    assert "there is no flag --rpm" in package("--rpm", status=2).stderr
    assert "name only one folder" in package(work / "a", work / "b", status=2).stderr
    assert os.listdir(work) == []
