package hudi

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"lakefs-mount/internal/external/tablelog"
)

// fileSlice is the state of a file group in one version.
type fileSlice struct {
	base   dataFile // the zero value if the slice has no base file
	blocks []block  // the data and delete blocks, in the order in which they apply
}

func (s *snapshot) sliceOf(ctx context.Context, g *fileGroup) (found fileSlice, err error) {
	if s.entry.action == "create" || slices.ContainsFunc(g.replacedBy, s.includes) {
		return found, nil
	}
	found.base = s.baseFile(g)
	if extension := path.Ext(found.base.path); extension != "" && extension != ".parquet" {
		return found, tablelog.Unsupported(s.folder, strings.ToUpper(extension[1:])+" base files")
	}
	logs, err := s.logFilesOver(ctx, g, found.base.begun)
	if err == nil {
		err = s.checkNotCleaned(g, found.base, logs)
	}
	if err == nil {
		found.blocks, err = s.blocksOf(ctx, g, logs)
	}
	return found, err
}

// baseFile returns the group's newest base file in the version. It ignores a file that its commit does not name, which a failed task left.
func (s *snapshot) baseFile(g *fileGroup) (base dataFile) {
	consider := func(f dataFile) {
		if !f.isLog && f.group == g.groupID && s.includes(f.begun) && f.begun > base.begun {
			base = f
		}
	}
	for _, w := range g.writes {
		if s.includes(w.by.begun) {
			consider(w.dataFile)
		}
	}
	for _, f := range slices.Backward(g.found) {
		if _, wroteFile := s.archivedUse(g, f.begun, f.path); wroteFile && !s.timeline.has(f.begun) {
			consider(f)
		}
	}
	// A log write names its base file, which reveals an archived write's base file that has been lost.
	for _, w := range g.writes {
		if w.baseFile != "" && s.includes(w.by.begun) {
			if f, isData := parseDataFile(w.baseFile); isData {
				consider(f)
			}
		}
	}
	return base
}

// logFilesOver returns, in order, the log files that may have blocks of the version that the base file lacks.
func (s *snapshot) logFilesOver(ctx context.Context, g *fileGroup, base string) (logs []dataFile, _ error) {
	for _, w := range g.writes {
		if w.isLog && s.includes(w.by.begun) {
			logs = append(logs, w.dataFile)
		}
	}
	for _, f := range g.found {
		// Before table version 8, a log file written during a compaction is named for the compaction's instant.
		isOfCompaction := s.timeline.pending[f.begun] == "compaction" || s.timeline.writes[f.begun].action == "commit"
		if f.isLog && (s.includes(f.begun) || isOfCompaction) {
			logs = append(logs, f)
		}
	}
	slices.SortFunc(logs, dataFile.compare)
	var over []dataFile
	for _, f := range slices.Compact(logs) {
		at := f.begun
		if at < base && s.slicesByCompletion { // a compaction takes only what had completed when it began
			var err error
			if at, err = s.completionOf(ctx, f.begun); err != nil {
				return nil, err
			}
		}
		if at >= base {
			over = append(over, f)
		}
	}
	return over, nil
}

// checkNotCleaned fails if a clean may have removed files of archived writes from a slice, as no commit names such files any more. A clean
// deletes whole slices, and only slices that a later write has superseded and no savepoint holds.
func (s *snapshot) checkNotCleaned(g *fileGroup, base dataFile, logs []dataFile) error {
	if s.timeline.has(base.begun) || s.timeline.savepoints[s.entry.begun] {
		return nil
	}
	gone := func(by string) error {
		return &tablelog.GoneError{Version: int64(s.number), Reason: fmt.Sprintf(
			"the files of %s that instant %s superseded have been or are being cleaned", s.folder.Path(path.Join(g.dir, g.id)), by)}
	}
	isThere := func(begun string) bool {
		return base.begun >= begun || slices.ContainsFunc(logs, func(f dataFile) bool { return f.begun == begun })
	}
	isNew := false
	for _, w := range g.writes {
		isNew = isNew || !w.isLog && w.priorSlice == ""
		if w.priorSlice == "" || s.includes(w.by.begun) || s.timeline.has(w.priorSlice) {
			continue
		} else if !s.includes(w.priorSlice) || !isThere(w.priorSlice) || s.timeline.isCleaning {
			return gone(w.by.begun)
		}
	}
	for _, by := range g.replacedBy {
		// A savepoint can keep an older slice than the version's.
		mayBePartial := s.timeline.isCleaning || len(s.timeline.savepoints) > 0 && s.timeline.lastClean > by
		if !isNew && (len(g.found) == 0 || mayBePartial) {
			return gone(by)
		}
	}
	return nil
}
