package inbox

import (
	"errors"
	"path"
	"slices"
	"strings"
	"syscall"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/internal/base"
)

// Some renames can be judged only by the program that makes them. This file recognises mv and rsync.

// mayBeOneOfSeveral reports whether a rename comes from a program that renames each of its files in turn.
// Only the command line can show that before the first of them has replaced the table.
func mayBeOneOfSeveral(who caller.Caller, from, to Place) bool {
	if suffix := strings.ToLower(path.Ext(from.name())); suffix == ".filepart" || suffix == "._copying_" {
		return true // WinSCP and Hadoop add these to each file of a plain copy
	}
	switch who.Process().Program {
	case "mv":
		return movesSeveral(who.Arguments())
	case "rsync":
		return !syncsOneFile(who.Arguments(), to.name())
	case "": // the process is hidden
		return isRsyncName(from) || path.Base(path.Dir(from.Path)) == rsyncFolder
	}
	return false
}

// splitArguments separates a command's options from its operands. An option's value counts as an operand if it is a separate word.
func splitArguments(arguments []string) (options, operands []string) {
	for i, word := range arguments {
		switch {
		case word == "--":
			return options, append(operands, arguments[i+1:]...)
		case len(word) > 1 && word[0] == '-':
			options = append(options, word)
		default:
			operands = append(operands, word)
		}
	}
	return options, operands
}

// attachedTarget matches an option of mv that holds the destination, as in -tDIR and --target-directory=DIR.
var attachedTarget = base.LazyRegexp(`^(--t[a-z-]*=|-[a-su-zA-RT-Z]*t.)`)

func movesSeveral(arguments []string) bool {
	options, operands := splitArguments(arguments)
	return len(operands) > 2 || len(operands) == 2 && slices.ContainsFunc(options, attachedTarget().MatchString)
}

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
