package inbox

import (
	"errors"
	"slices"
	"strings"
	"syscall"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/internal/base"
)

// rsyncFolder is the only folder that may be created in an operation's folder. Without it, rsync --delay-updates
// drops its files and reports success.
const rsyncFolder = ".~tmp~"

var (
	rsyncName         = base.LazyRegexp(`^\..+\.[0-9A-Za-z]{6}$`)
	rsyncHidesSources = base.LazyRegexp(`^--(server|daemon|files-from|read-batch)`)
)

// isRsyncName reports whether a place outside staging/ has the kind of name that rsync gives a file while writing it.
func isRsyncName(p Place) bool {
	return p.folder() != stagingFolder && rsyncName().MatchString(p.name())
}

var errRsyncInterrupted = errors.New("rsync was interrupted before it had copied all of it; run it again")

// isRsyncPartial reports whether a file that is being renamed is an incomplete file that rsync --partial keeps as
// it exits. rsync ignores SIGUSR1 from the start of its exit, and never before. A hidden rsync is recognised by
// the time 0, which it gives such a file only if it preserves times.
func isRsyncPartial(who caller.Caller, from Place, file Entry) bool {
	if file.IsDir || !isRsyncName(from) {
		return false
	}
	if who.Process().Program == "rsync" {
		return who.Ignores(syscall.SIGUSR1)
	}
	return who.Thread == 0 && file.Modified.Unix() == 0
}

// syncsOneFile reports whether an rsync has one source, and names the file itself, which rules out a folder or a pattern.
func syncsOneFile(arguments []string, name string) bool {
	options, operands := splitArguments(arguments)
	namesIt := func(operand string) bool { return operand[strings.LastIndexAny(operand, "/:")+1:] == name }
	return len(operands) == 2 && slices.ContainsFunc(operands, namesIt) && !slices.ContainsFunc(options, rsyncHidesSources().MatchString)
}
