package read

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"strings"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read/view"
)

// The fixed names in a table's folder.
const (
	atFolder          = "at"
	tagsFolder        = "tags"
	commitsFolder     = "commits"
	changesFolder     = "changes"
	diffFolder        = "diff"
	incrementalFolder = "incremental"
	versionFile       = "version"
	tableFile         = "table.json"
)

// TableState is one table, native or attached, at one moment.
type TableState interface {
	// RowNode returns a row folder, or if name is not empty, the file of that name in it. It returns nil if there is no such file.
	RowNode(folder RowPath, name string) (*Node, error)
	CommitOf(version int64) (lake.Commit, error)
	Newest() (version int64, updated time.Time, err error)
	Describe() (lake.Info, error)
}

// RowPath is the parsed path of a row folder. Its versions are as the user gave them.
type RowPath struct {
	Kind       view.FolderKind
	start, End string // start is empty for a range that includes v0
	IsDiff     bool   // the folder has the net changes between its ends, in either direction
	isSingle   bool   // the folder has the changes of End alone
	under      string // atFolder or tagsFolder, which settles whether an End such as "2h ago" is a time or a tag
}

// IsRelative reports whether an end of the folder may be a relative time, so that the folder moves even without a commit.
func (p RowPath) IsRelative() bool { return lake.IsRelative(p.start) || lake.IsRelative(p.End) }

// ParseRowPath parses a path in a table, and returns the segments that follow the row folder. isRows is false if the path does not lead into one.
func ParseRowPath(segments []string) (p RowPath, rest []string, isRows bool, err error) {
	switch {
	case len(segments) == 0:
	case segments[0] == lake.Latest || lake.IsNumbered(segments[0]) && segments[0][0] == 'v':
		return RowPath{End: segments[0]}, segments[1:], true, nil
	case len(segments) == 1:
	case segments[0] == changesFolder && lake.IsNumbered(segments[1]):
		return RowPath{Kind: view.ChangesFolder, End: segments[1], isSingle: true}, segments[2:], true, nil
	case segments[0] == changesFolder || segments[0] == diffFolder:
		p, err = parseRange(view.ChangesFolder, segments[1])
		p.IsDiff = segments[0] == diffFolder
		return p, segments[2:], true, err
	case segments[0] == incrementalFolder:
		p, err = parseRange(view.IncrementalFolder, segments[1])
		return p, segments[2:], true, err
	case segments[0] == atFolder:
		if _, isTime := lake.ParseTime(segments[1], time.Time{}); !isTime {
			err = lake.NotFound("%q is not a time like %s", segments[1], lake.TimeExamples)
		}
		return RowPath{End: segments[1], under: atFolder}, segments[2:], true, err
	case segments[0] == tagsFolder && lake.IsTag(segments[1]):
		return RowPath{End: segments[1], under: tagsFolder}, segments[2:], true, nil
	}
	return p, nil, false, nil
}

func parseRange(kind view.FolderKind, name string) (RowPath, error) {
	if start, end, isRange := strings.Cut(name, ".."); isRange {
		return RowPath{Kind: kind, start: start, End: cmp.Or(end, lake.Latest)}, nil
	}
	return RowPath{}, lake.NotFound("%q is not a range; give one like 3..7, 3.. or ..7, whose ends are versions, tags or times", name)
}

// After returns the version after which a folder starts, or -1. upTo is the folder's last version, and find resolves a version's name.
func (p RowPath) After(upTo int64, find func(version string) (int64, error)) (after int64, err error) {
	switch {
	case p.isSingle:
		return upTo - 1, nil
	case p.start == "":
		return -1, nil
	}
	if after, err = find(p.start); err == nil && after > upTo && !p.IsDiff {
		err = lake.NotFound("the range %s..%s starts at v%d, after its end at v%d; swap its ends", p.start, p.End, after, upTo)
	}
	return after, err
}

// Resolve returns the node at a path in a state of the table.
func (t *Table) Resolve(state TableState, segments []string) (n *Node, err error) {
	folder, rest, isRows, err := ParseRowPath(segments)
	switch {
	case err != nil || len(rest) > 1:
	case isRows && folder.under == tagsFolder && t.Attachment != nil: // an attached table has no tags
	case isRows:
		if n, err = state.RowNode(folder, path.Join(rest...)); n != nil {
			n.table, n.isRelative = t, folder.IsRelative()
		}
	case len(segments) == 2 && segments[0] == commitsFolder:
		n, err = t.commitFile(state, segments[1])
	default:
		n, err = t.fixedNode(state, path.Join(segments...))
	}
	if n != nil || err != nil {
		return n, err
	}
	head, _, err := state.Newest()
	return nil, cmp.Or(err, lake.NotFound("%s has no %q; its paths are latest, v0 to v%d, tags/NAME, at/TIME, "+
		"changes/N, changes/A..B, incremental/A..B, diff/A..B, commits/N.json, version and table.json", t.Name, path.Join(segments...), head))
}

// fixedNode returns the table's folder, or one of the files and folders that every table has.
func (t *Table) fixedNode(state TableState, name string) (*Node, error) {
	head, updated, err := state.Newest()
	switch {
	case err != nil:
		return nil, err
	case name == versionFile:
		return t.document(versionFile, updated, head)
	case name == tableFile:
		info, err := state.Describe()
		if err != nil {
			return nil, err
		}
		return t.document(tableFile, updated, info)
	}
	return t.folder(name, updated), nil
}

func (t *Table) commitFile(state TableState, name string) (*Node, error) {
	number, isJSON := strings.CutSuffix(name, ".json")
	version, isNumber := lake.ParseNumber(number)
	if !isJSON || !isNumber {
		return nil, nil
	}
	c, err := state.CommitOf(version)
	if err != nil {
		return nil, err
	}
	return t.document(path.Join(commitsFolder, name), c.Time.Time, c)
}

// document returns a file that holds a value as JSON.
func (t *Table) document(name string, modTime time.Time, value any) (*Node, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	return &Node{ModTime: modTime, Content: view.Document{Path: path.Join(t.ID, name), Text: text.Bytes(), Time: modTime}}, err
}
