package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

const (
	// LogDir is the folder whose presence makes its parent a Delta table.
	LogDir         = "_delta_log"
	lastCheckpoint = LogDir + "/_last_checkpoint"
	versionDigits  = 20
)

// CommitName returns the name of a commit's file in the table's folder.
func CommitName(version int64) string {
	return fmt.Sprintf("%s/%0*d.json", LogDir, versionDigits, version)
}

// VersionOf returns the version of a commit, checkpoint or checksum file in the log's folder.
func VersionOf(name string) (version int64, is bool) {
	digits, _, _ := strings.Cut(name, ".")
	return parseNumber(digits, versionDigits)
}

// checkpoint is the files of one complete checkpoint.
type checkpoint struct {
	version int64
	files   []string
}

// listing is what the log's folder holds.
type listing struct {
	seen        *tablefolder.Listing
	commits     manifest.SpanSet
	checkpoints []checkpoint     // only complete checkpoints, newest first
	versions    manifest.SpanSet // the versions that can be replayed
	head        int64
}

func listingOf(names []string) listing {
	type series struct{ version, parts int64 }
	l, parts := listing{head: -1}, map[series][]string{}
	var commits []int64
	for _, name := range names {
		_, rest, _ := strings.Cut(name, ".")
		version, isNumber := VersionOf(name)
		switch words := strings.SplitN(rest, ".", 4); {
		case !isNumber:
		case rest == "json":
			commits, l.head = append(commits, version), max(l.head, version)
		case words[0] != "checkpoint":
		case len(words) == 2 && words[1] == "parquet", len(words) == 3 && (words[2] == "parquet" || words[2] == "json"):
			l.checkpoints, l.head = append(l.checkpoints, checkpoint{version, []string{path.Join(LogDir, name)}}), max(l.head, version)
		case len(words) == 4 && words[3] == "parquet":
			const partDigits = 10
			part, _ := parseNumber(words[1], partDigits)
			if of, _ := parseNumber(words[2], partDigits); part >= 1 && part <= of {
				parts[series{version, of}], l.head = append(parts[series{version, of}], path.Join(LogDir, name)), max(l.head, version)
			}
		}
	}
	for s := range parts {
		if int64(len(parts[s])) == s.parts {
			l.checkpoints = append(l.checkpoints, checkpoint{s.version, slices.Sorted(slices.Values(parts[s]))})
		}
	}
	slices.SortFunc(l.checkpoints, func(a, b checkpoint) int {
		return cmp.Or(cmp.Compare(b.version, a.version), slices.Compare(a.files, b.files))
	})
	slices.Sort(commits)
	for _, version := range commits {
		l.commits.Add(manifest.SpanOf(version))
	}
	if last := l.lastReachable(-1); last >= 0 {
		l.versions.Add(manifest.Span{Last: last})
	}
	for _, c := range l.checkpoints {
		l.versions.Add(manifest.Span{First: c.version, Last: l.lastReachable(c.version)})
	}
	return l
}

func parseNumber(text string, digits int) (int64, bool) {
	if len(text) != digits {
		return 0, false
	}
	n, err := strconv.ParseUint(text, 10, 62)
	return int64(n), err == nil
}

// lastReachable returns the last version that can be replayed from a version, up to the first missing commit.
func (l *listing) lastReachable(from int64) int64 {
	if from >= l.head {
		return from
	}
	if missing := l.commits.Missing(manifest.Span{First: from + 1, Last: l.head}); len(missing) > 0 {
		return missing[0].First - 1
	}
	return l.head
}

// newestMissing returns the name of the newest missing commit up to a version that cannot be replayed.
func (l *listing) newestMissing(version int64) string {
	missing := l.commits.Missing(manifest.Span{Last: version})
	return CommitName(missing[len(missing)-1].Last)
}

// ends says where the log can change: it grows only at its end, and is cleaned from its start. So on S3, a commit removed from the middle
// of a long log is noticed only when it has to be read.
func (l *listing) ends() tablefolder.Ends {
	oldest := l.versions[0].First
	if len(l.commits) > 0 {
		oldest = min(oldest, l.commits[0].First)
	}
	return tablefolder.Ends{Oldest: l.fileOf(oldest), After: strings.TrimSuffix(CommitName(l.head), ".json")}
}

// listLog lists the log, and fails unless the newest version can be replayed. It first tries the listing seen, which may be nil.
func listLog(ctx context.Context, folder tablefolder.Folder, seen *tablefolder.Listing) (l listing, err error) {
	// _last_checkpoint only guards against a log that has lost its end. A writer replaces it after the commit, so it is read first.
	var hint struct {
		Version int64 `json:"version"`
	}
	if text, err := folder.Read(ctx, lastCheckpoint, 64<<20); storage.IsUnreachable(err) {
		return l, err
	} else if err != nil || json.Unmarshal(text, &hint, lenient) != nil {
		hint.Version = 0
	}
	for range 3 { // a listing that races with a writer may miss a commit and see the next
		if seen == nil {
			if seen, err = folder.Watch(ctx, LogDir); err != nil {
				return l, err
			}
		}
		names, err := seen.Names(ctx)
		if err != nil {
			return l, err
		}
		l = listingOf(names)
		if l.seen, seen = seen, nil; l.head >= max(hint.Version, 0) && l.versions.Covers(manifest.SpanOf(l.head)) {
			return l, nil
		}
	}
	name := l.newestMissing(max(l.head, hint.Version, 0))
	return l, folder.Fault(name, errors.New("it is missing, and the newest version needs it; restore it from a copy"))
}
