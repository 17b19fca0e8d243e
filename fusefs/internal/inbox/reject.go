package inbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/base/metrics"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage/localfs"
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

// advice explains how to give, through the mount, a flag that an error message suggests.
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

// reject ends the submission by moving its input to rejected/, and returns the reason wrapped in kind.
func (s *submission) reject(kind, reason error) error {
	defer s.inbox.noteInputs(s.destination.Table.ID())
	if errors.Is(kind, ErrRefused) {
		s.count(metrics.Refused)
	} else {
		s.count(metrics.Failed)
	}
	text := base.EscapeControls(reason.Error(), "\n") + "\n"
	kept, err := s.keep([]byte(text + advice(text)))
	outcome := "kept as " + kept.String()
	switch {
	case err == nil:
		s.discard()
	case s.moveBack():
		outcome = fmt.Sprintf("it cannot be put in rejected/ (%v), and is back where it was", err)
	default:
		_ = s.lock.Close()
		outcome = fmt.Sprintf("it cannot be put in rejected/ (%v), so it stays in the lake's %s until the next mount", err, s.location())
	}
	return s.inbox.explain(kind, s.destination, fmt.Errorf("%w; %s", reason, outcome))
}

// keep moves the input to a free name in rejected/, beside its reason.
func (s *submission) keep(reason []byte) (Place, error) {
	disk, source := s.inbox.disk, s.input()
	kept, isFolder, err := s.inbox.reserve(s.destination, reason)
	if err != nil {
		return kept, err
	}
	if isFolder {
		source = s.location(lake.SubmissionInput)
	}
	if err := disk.Rename(source, kept.location()); err != nil {
		return kept, errors.Join(err, disk.Remove(kept.location()+lake.ReasonSuffix))
	}
	_ = disk.sync(kept.location(), kept.location()+lake.ReasonSuffix, path.Dir(kept.location())) // only a power cut could undo the rename
	return kept, nil
}

// reserve takes a free name in rejected/ by writing the reason file for an input. isFolder means that the input
// must go into a folder of that name.
func (b *Inbox) reserve(input Place, reason []byte) (kept Place, isFolder bool, err error) {
	folder := Place{Table: input.Table, Path: rejectedFolder}
	if err := b.disk.ensureFolder(folder.location()); err != nil {
		return folder, false, err
	}
	for kept = folder.Child(input.name()); ; {
		if err := b.writeReason(kept, reason); !errors.Is(err, fs.ErrExist) {
			return kept, isFolder, err
		}
		timestamp := strings.Replace(time.Now().UTC().Format("20060102T150405,000000Z"), ",", "-", 1)
		stamped := withTimestamp(input.name(), timestamp)
		kept, isFolder = folder.Child(cmp.Or(stamped, timestamp)), stamped == ""
	}
}

// writeReason fails with fs.ErrExist if the name is taken or too long.
func (b *Inbox) writeReason(kept Place, reason []byte) error {
	if len(kept.name()+lake.ReasonSuffix) > maxNameBytes || b.disk.has(kept.location()) {
		return fs.ErrExist
	}
	err := b.disk.writeNew(kept.location()+lake.ReasonSuffix, reason)
	if localfs.IsFull(err) { // the log has the reason too
		err = b.disk.writeNew(kept.location()+lake.ReasonSuffix, nil)
	}
	return err
}

// withTimestamp puts a timestamp before a name's extensions, which tell its format. It returns "" if the name would
// get too long, or is like COLUMN=VALUE, whose value must not change. Such an input goes into a folder of its own.
func withTimestamp(name, timestamp string) string {
	stem, _, _ := strings.Cut(name, ".")
	stamped := stem + "." + timestamp + name[len(stem):]
	if strings.Contains(name, "=") || len(stamped+lake.ReasonSuffix) > maxNameBytes {
		return ""
	}
	return stamped
}

// dropReason removes the reason of an input that has left rejected/.
func (b *Inbox) dropReason(from Place) {
	if path.Dir(from.Path) == rejectedFolder {
		_ = b.disk.Remove(from.location() + lake.ReasonSuffix) // the user may have removed it already
	}
}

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
	metrics.Commits.Add(1, overwriteFolder, metrics.Refused)
	kept, _, err := b.reserve(destination, []byte(reason.Error()+"\n"+overwriteAdvice))
	if err != nil {
		return b.explain(ErrForbidden, destination, fmt.Errorf("%w; fill a folder in staging/, and move that", reason))
	}
	return b.explain(ErrForbidden, destination, fmt.Errorf("%w; %s%s says what to do", reason, kept, lake.ReasonSuffix))
}
