package inbox

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
)

const overwriteAdvice = `
Put all the files in one folder in staging/, and move that folder into overwrite/ once they are whole:
  job=$(mktemp -d -p TABLE/write/staging) && cp part-*.csv "$job" && mv "$job" TABLE/write/overwrite/
Or write a single file as overwrite/NAME.tmp, and then rename it to NAME.
`

var (
	errWrittenInPlace = errors.New("overwrite/ takes only what is renamed or moved into it within the mount, " +
		"since one file of several, or half a file, would replace the table; nothing was stored")
	errOneOfSeveral = errors.New("this command may bring several files into overwrite/, where each would replace the one before; nothing was moved")
)

// refuseOverwrite refuses an input before taking any of it, so that its writer still has it. Only the reason goes to rejected/.
func (b *Inbox) refuseOverwrite(destination Place, reason error) error {
	outcomes.Add(1, overwriteFolder, outcomeRefused)
	kept, _, err := b.reserve(destination, []byte(reason.Error()+"\n"+overwriteAdvice))
	if err != nil {
		return b.explain(ErrForbidden, destination, fmt.Errorf("%w; fill a folder in staging/, and move that", reason))
	}
	return b.explain(ErrForbidden, destination, fmt.Errorf("%w; %s%s says what to do", reason, kept, lake.ReasonSuffix))
}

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
