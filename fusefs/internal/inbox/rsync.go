package inbox

import (
	"errors"
	"slices"
	"strings"
	"syscall"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/internal/base"
)

// rsyncFolder may be made in the four, since without it rsync --delay-updates drops its files and reports success.
const rsyncFolder = ".~tmp~"

var (
	rsyncName         = base.LazyRegexp(`^\..+\.[0-9A-Za-z]{6}$`)
	rsyncHidesSources = base.LazyRegexp(`^--(server|daemon|files-from|read-batch)`)
)

// isRsyncName reports whether a place in one of the four is named as rsync names a file that it is writing.
func isRsyncName(p Place) bool {
	return p.folder() != stagingFolder && rsyncName().MatchString(p.name())
}

var errRsyncInterrupted = errors.New("rsync was interrupted before it had copied all of it; run it again")

// isRsyncPartial reports whether a file that is being renamed is one that rsync --partial keeps unfinished as it exits.
// rsync ignores SIGUSR1 from the start of its exit, and never before. It also gives the file the time 0, but only if it keeps times.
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
