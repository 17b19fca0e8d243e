package inbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
)

const maxNameBytes = 255

var flagPattern = base.LazyRegexp(`\s--([a-z-]+)`)

const (
	flagAdvice = `
A copy takes no flags. Put the input in a folder in staging/, beside a ` + lake.OptionsName + ` that has them with _ for -,
as in {"merge_schema": true}, and move that folder. For text options there is also: lakefs-mount alter TABLE --set NAME=VALUE
`
	nameAdvice = `
Or give it the extension of its format. If it was to be renamed afterwards, start its first name with a dot, or end that in .tmp.
`
)

// advice says how to do through the mount what a reason says to do with a flag.
func advice(reason string) (text string) {
	for _, flag := range flagPattern().FindAllStringSubmatch(reason, -1) {
		if flag[1] == "format" {
			return flagAdvice + nameAdvice
		} else if slices.Contains(lake.CommitOptionNames(), strings.ReplaceAll(flag[1], "-", "_")) {
			text = flagAdvice
		}
	}
	return text
}

// reject ends the claim by moving its input to rejected/, and returns the reason as an error of a kind.
func (c *submission) reject(kind, reason error) error {
	defer c.inbox.noteInputs(c.destination.Table.ID())
	c.countError(kind)
	text := base.EscapeControls(reason.Error(), "\n") + "\n"
	kept, err := c.keep([]byte(text + advice(text)))
	outcome := "kept as " + kept.String()
	switch {
	case err == nil:
		c.discard()
	case c.moveBack():
		outcome = fmt.Sprintf("it cannot be put in rejected/ (%v), and is back where it was", err)
	default:
		_ = c.lock.Close()
		outcome = fmt.Sprintf("it cannot be put in rejected/ (%v), so it stays in the lake's %s until the next mount", err, c.location())
	}
	return c.inbox.explain(kind, c.destination, fmt.Errorf("%w; %s", reason, outcome))
}

// rejectIncomplete is reject for a closed file that may not be whole, and so must not commit from rejected/ either.
func (c *submission) rejectIncomplete(reason error) error {
	file, err := c.inbox.disk.openFile(c.input(), os.O_RDONLY)
	if err == nil {
		err = errors.Join(setUnfinished(file, true), file.Close())
	}
	return c.reject(ErrFailed, errors.Join(reason, err))
}

// keep moves the input to a free name in rejected/, beside its reason.
func (c *submission) keep(reason []byte) (Place, error) {
	disk, source := c.inbox.disk, c.input()
	kept, isFolder, err := c.inbox.reserve(c.destination, reason)
	if err != nil {
		return kept, err
	}
	if isFolder {
		source = c.location(lake.SubmissionInput)
	}
	if err := disk.Rename(source, kept.location()); err != nil {
		return kept, errors.Join(err, disk.Remove(kept.location()+lake.ReasonSuffix))
	}
	_ = disk.sync(kept.location(), kept.location()+lake.ReasonSuffix, path.Dir(kept.location())) // the mount's crash does not undo it either way
	return kept, nil
}

// reserve takes a free name in rejected/ by writing an input's reason. isFolder means that the input must go in a folder of that name.
func (b *Inbox) reserve(input Place, reason []byte) (kept Place, isFolder bool, err error) {
	folder := Place{Table: input.Table, Path: rejectedFolder}
	if err := b.disk.ensureFolder(folder.location()); err != nil {
		return folder, false, err
	}
	for kept = folder.Child(input.name()); ; {
		if err := b.writeReason(kept, reason); !errors.Is(err, fs.ErrExist) {
			return kept, isFolder, err
		}
		stamp := strings.Replace(time.Now().UTC().Format("20060102T150405,000000Z"), ",", "-", 1)
		stamped := withTimestamp(input.name(), stamp)
		kept, isFolder = folder.Child(cmp.Or(stamped, stamp)), stamped == ""
	}
}

// writeReason fails with fs.ErrExist if the name cannot be had.
func (b *Inbox) writeReason(kept Place, reason []byte) error {
	disk := b.disk
	if len(kept.name()+lake.ReasonSuffix) > maxNameBytes || disk.has(kept.location()) {
		return fs.ErrExist
	}
	err := disk.writeNew(kept.location()+lake.ReasonSuffix, reason)
	if isFull(err) { // the log has the reason too
		err = disk.writeNew(kept.location()+lake.ReasonSuffix, nil)
	}
	return err
}

// withTimestamp puts a stamp before a name's extensions, which tell its format. It returns "" if
// the name would be too long, or might be a column's value. That goes in a folder of its own.
func withTimestamp(name, stamp string) string {
	stem, _, _ := strings.Cut(name, ".")
	stamped := stem + "." + stamp + name[len(stem):]
	if strings.Contains(name, "=") || len(stamped+lake.ReasonSuffix) > maxNameBytes {
		return ""
	}
	return stamped
}

// dropReason removes the reason of an input that has left rejected/.
func (b *Inbox) dropReason(from Place) {
	if path.Dir(from.Path) == rejectedFolder {
		_ = b.disk.Remove(from.location() + lake.ReasonSuffix) // the user may have done so
	}
}
