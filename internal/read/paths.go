package read

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"strings"
	"time"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read/view"
)

// The names in a table's folder, beside those of its versions.
const (
	atFolder          = "at"
	tagsFolder        = "tags"
	commitsFolder     = "commits"
	changesFolder     = "changes"
	incrementalFolder = "incremental"
	versionFile       = "version"
	tableFile         = "table.json"
)

// TableState is one table, native or attached, at one moment.
type TableState interface {
	// rowNode returns a row folder, or the file in it that has a name. It returns nil for a name that means nothing.
	RowNode(folder RowPath, name string) (*Node, error)
	CommitOf(version int64) (lake.Commit, error)
	Newest() (version int64, updated time.Time, err error)
	Describe() (lake.Info, error)
}

// RowPath is what a path says of a row folder. Its versions are as the user gave them.
type RowPath struct {
	Kind       view.FolderKind
	start, End string // start is empty from before v0
	isSingle   bool   // it has the changes of just its end
}

// ParseRowPath returns no rest, and false, for a path that does not lead into a row folder.
func ParseRowPath(parts []string) (p RowPath, rest []string, isRows bool, err error) {
	switch {
	case len(parts) == 0:
	case parts[0] == lake.Latest || lake.IsNumbered(parts[0]) && parts[0][0] == 'v':
		return RowPath{End: parts[0]}, parts[1:], true, nil
	case len(parts) == 1:
	case parts[0] == changesFolder:
		p, err = parseRange(view.ChangesFolder, parts[1])
		return p, parts[2:], true, err
	case parts[0] == incrementalFolder:
		p, err = parseRange(view.IncrementalFolder, parts[1])
		return p, parts[2:], true, err
	case parts[0] == atFolder:
		if _, isTime := scalar.ParseInstant(parts[1]); !isTime {
			err = lake.NotFound("%q is not a time like 2026-03-01 or 2026-03-01T12:00:00Z", parts[1])
		}
		return RowPath{End: parts[1]}, parts[2:], true, err
	case parts[0] == tagsFolder && lake.IsTag(parts[1]):
		return RowPath{End: parts[1]}, parts[2:], true, nil
	}
	return p, nil, false, nil
}

func parseRange(stamps view.FolderKind, name string) (RowPath, error) {
	start, end, isRange := strings.Cut(name, "..")
	switch {
	case isRange:
		return RowPath{Kind: stamps, start: start, End: cmp.Or(end, lake.Latest)}, nil
	case stamps == view.ChangesFolder && lake.IsNumbered(name):
		return RowPath{Kind: stamps, End: name, isSingle: true}, nil
	}
	return RowPath{}, lake.NotFound("%q is not a range; give one like 3..7, 3.. or ..7, whose ends are versions, tags or times", name)
}

// After returns the version after which a folder starts, or -1, given the one at its end.
func (p RowPath) After(upTo int64, find func(version string) (int64, error)) (after int64, err error) {
	switch {
	case p.isSingle:
		return upTo - 1, nil
	case p.start == "":
		return -1, nil
	}
	if after, err = find(p.start); err == nil && after > upTo {
		err = lake.NotFound("the range %s..%s starts at v%d, after its end at v%d; swap its ends", p.start, p.End, after, upTo)
	}
	return after, err
}

// Resolve finds the node at a path in the table.
func (t *Table) Resolve(b TableState, parts []string) (n *Node, err error) {
	folder, rest, isRows, err := ParseRowPath(parts)
	switch {
	case err != nil || len(rest) > 1:
	case isRows:
		n, err = b.RowNode(folder, path.Join(rest...))
	case len(parts) == 2 && parts[0] == commitsFolder:
		n, err = t.commitFile(b, parts[1])
	default:
		n, err = t.fixedNode(b, path.Join(parts...))
	}
	if n != nil || err != nil {
		return n, err
	}
	head, _, err := b.Newest()
	return nil, cmp.Or(err, lake.NotFound("%s has no %q; its paths are latest, v0 to v%d, tags/NAME, at/TIME, "+
		"changes/N, changes/A..B, incremental/A..B, commits/N.json, version and table.json", t.Name, path.Join(parts...), head))
}

// fixedNode returns the table's folder, or what is always in it.
func (t *Table) fixedNode(b TableState, name string) (*Node, error) {
	head, updated, err := b.Newest()
	switch {
	case err != nil:
		return nil, err
	case name == versionFile:
		return t.document(versionFile, updated, head)
	case name == tableFile:
		info, err := b.Describe()
		if err != nil {
			return nil, err
		}
		return t.document(tableFile, updated, info)
	}
	return t.folder(name, updated), nil
}

func (t *Table) commitFile(b TableState, name string) (*Node, error) {
	number, isJSON := strings.CutSuffix(name, ".json")
	version, isNumber := lake.ParseNumber(number)
	if !isJSON || !isNumber {
		return nil, nil
	}
	c, err := b.CommitOf(version)
	if err != nil {
		return nil, err
	}
	return t.document(path.Join(commitsFolder, name), c.Time.Time, c)
}

// document returns a file that holds a value as JSON and a newline.
func (t *Table) document(name string, modTime time.Time, value any) (*Node, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	return &Node{ModTime: modTime, Content: view.Document{Path: path.Join(t.ID, name), Text: text.Bytes(), Time: modTime}}, err
}
