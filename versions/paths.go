package versions

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"strings"
	"time"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/read/view"
)

// The names in a table's folder, beside those of its versions.
const (
	latestFolder      = "latest"
	atFolder          = "at"
	tagsFolder        = "tags"
	commitsFolder     = "commits"
	changesFolder     = "changes"
	incrementalFolder = "incremental"
	versionFile       = "version"
	tableFile         = "table.json"
)

// branch is one table, native or attached, at one moment.
type branch interface {
	// rowNode returns a row folder, or the file in it that has a name. It returns nil for a name that means nothing.
	rowNode(folder rowPath, name string) (*node, error)
	commit(version int64) (Commit, error)
	newest() (version int64, updated time.Time, err error)
	describe() (Info, error)
}

// rowPath is what a path says of a row folder. Its versions are as the user gave them.
type rowPath struct {
	stamps     view.Stamps
	start, end string // start is empty from before v0
	isSingle   bool   // it has the changes of just its end
}

// parseRowPath returns no rest, and false, for a path that does not lead into a row folder.
func parseRowPath(parts []string) (p rowPath, rest []string, isRows bool, err error) {
	switch {
	case len(parts) == 0:
	case parts[0] == latestFolder || isNumbered(parts[0]) && parts[0][0] == 'v':
		return rowPath{end: parts[0]}, parts[1:], true, nil
	case len(parts) == 1:
	case parts[0] == changesFolder:
		p, err = parseRange(view.ChangeStamps, parts[1])
		return p, parts[2:], true, err
	case parts[0] == incrementalFolder:
		p, err = parseRange(view.CommitStamps, parts[1])
		return p, parts[2:], true, err
	case parts[0] == atFolder:
		if _, isTime := scalar.ParseInstant(parts[1]); !isTime {
			err = notFound("%q is not a time like 2026-03-01 or 2026-03-01T12:00:00Z", parts[1])
		}
		return rowPath{end: parts[1]}, parts[2:], true, err
	case parts[0] == tagsFolder && isTag(parts[1]):
		return rowPath{end: parts[1]}, parts[2:], true, nil
	}
	return p, nil, false, nil
}

func parseRange(stamps view.Stamps, name string) (rowPath, error) {
	start, end, isRange := strings.Cut(name, "..")
	switch {
	case isRange:
		return rowPath{stamps: stamps, start: start, end: cmp.Or(end, latestFolder)}, nil
	case stamps == view.ChangeStamps && isNumbered(name):
		return rowPath{stamps: stamps, end: name, isSingle: true}, nil
	}
	return rowPath{}, notFound("%q is not a range; give one like 3..7, 3.. or ..7, whose ends are versions, tags or times", name)
}

// after returns the version after which a folder starts, or -1, given the one at its end.
func (p rowPath) after(upTo int64, find func(version string) (int64, error)) (after int64, err error) {
	switch {
	case p.isSingle:
		return upTo - 1, nil
	case p.start == "":
		return -1, nil
	}
	if after, err = find(p.start); err == nil && after > upTo {
		err = notFound("the range %s..%s starts at v%d, after its end at v%d; swap its ends", p.start, p.end, after, upTo)
	}
	return after, err
}

// resolve finds the node at a path in the table.
func (t *Table) resolve(b branch, parts []string) (n *node, err error) {
	folder, rest, isRows, err := parseRowPath(parts)
	switch {
	case err != nil || len(rest) > 1:
	case isRows:
		n, err = b.rowNode(folder, path.Join(rest...))
	case len(parts) == 2 && parts[0] == commitsFolder:
		n, err = t.commitFile(b, parts[1])
	default:
		n, err = t.frameNode(b, path.Join(parts...))
	}
	if n != nil || err != nil {
		return n, err
	}
	head, _, err := b.newest()
	return nil, cmp.Or(err, notFound("%s has no %q; its paths are latest, v0 to v%d, tags/NAME, at/TIME, "+
		"changes/N, changes/A..B, incremental/A..B, commits/N.json, version and table.json", t.name, path.Join(parts...), head))
}

// frameNode returns the table's folder, or what is always in it.
func (t *Table) frameNode(b branch, name string) (*node, error) {
	head, updated, err := b.newest()
	switch {
	case err != nil:
		return nil, err
	case name == versionFile:
		return t.document(versionFile, updated, head)
	case name == tableFile:
		info, err := b.describe()
		if err != nil {
			return nil, err
		}
		return t.document(tableFile, updated, info)
	}
	return t.folder(name, updated), nil
}

func (t *Table) commitFile(b branch, name string) (*node, error) {
	number, isJSON := strings.CutSuffix(name, ".json")
	version, isNumber := parseNumber(number)
	if !isJSON || !isNumber {
		return nil, nil
	}
	c, err := b.commit(version)
	if err != nil {
		return nil, err
	}
	return t.document(path.Join(commitsFolder, name), c.Time.Time, c)
}

// document returns a file that holds a value as JSON and a newline.
func (t *Table) document(name string, modTime time.Time, value any) (*node, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	return &node{modTime: modTime, content: view.Document{Path: path.Join(t.id, name), Text: text.Bytes(), Time: modTime}}, err
}
