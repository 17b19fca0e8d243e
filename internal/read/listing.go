package read

import (
	"context"
	"fmt"
	"slices"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// contents is the versions, commits and tags that a table's folders list.
type contents struct {
	kept, commits manifest.SpanSet
	tags          []meta.Tag
}

func (t *Table) contents(ctx context.Context) (e contents, err error) {
	if t.Attachment != nil {
		a, err := t.Tree.Attachments.Open(ctx, t)
		if err == nil {
			e.kept, e.commits = a.Versions(), a.Versions()
		}
		return e, err
	}
	err = t.View(ctx, func(tx *meta.Tx, entry meta.Table) error {
		gaps, err := tx.Gaps(entry)
		if err == nil {
			e.kept, e.commits = gaps.Missing(manifest.Span{Last: entry.Head}), manifest.SpanSet{{First: entry.First, Last: entry.Head}}
			e.tags, err = tx.Tags(entry.ID)
		}
		return err
	})
	return e, err
}

// folder returns the table's own folder, or a folder in it that holds no rows. It returns nil for any other name.
func (t *Table) folder(name string, modTime time.Time) *Node {
	if !slices.Contains([]string{"", atFolder, changesFolder, commitsFolder, diffFolder, incrementalFolder, tagsFolder}, name) {
		return nil
	}
	return &Node{ModTime: modTime, List: func(ctx context.Context) ([]Child, error) {
		c, err := t.contents(ctx)
		return c.list(name), err
	}}
}

// list returns the children of a folder that holds no rows. at/, diff/ and incremental/ list nothing.
func (c contents) list(folder string) (children []Child) {
	switch folder {
	case "":
		children = []Child{{Name: tableFile}, {Name: versionFile}}
		for _, name := range []string{atFolder, changesFolder, commitsFolder, diffFolder, incrementalFolder, lake.Latest, tagsFolder} {
			children = append(children, Child{Name: name, isDir: true})
		}
		return append(children, listNumbered(c.kept, "v%d", true)...)
	case changesFolder:
		commits := slices.Clone(c.kept)
		for i := range commits {
			if commits[i].First > 0 { // the changes of the commit after a vacuumed gap need the version before it
				commits[i].First++
			}
		}
		return listNumbered(commits, "%d", true)
	case commitsFolder:
		return listNumbered(c.commits, "%d.json", false)
	case tagsFolder:
		for _, tag := range c.tags {
			children = append(children, Child{Name: tag.Name, isDir: true})
		}
	}
	return children
}

// listNumbered lists every version, however many there are. With a shorter list, a pattern such as changes/*/ would miss rows.
func listNumbered(versions []manifest.Span, format string, areDirs bool) (children []Child) {
	for _, span := range versions {
		for version := span.First; version <= span.Last; version++ {
			children = append(children, Child{Name: fmt.Sprintf(format, version), isDir: areDirs})
		}
	}
	return children
}
