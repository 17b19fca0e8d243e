package versions

import (
	"context"
	"fmt"
	"slices"
	"time"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// extent is what a table's folders list.
type extent struct {
	kept, commits manifest.SpanSet
	tags          []meta.Tag
}

func (t *Table) extent(ctx context.Context) (e extent, err error) {
	if t.source != nil {
		a, err := t.attachedNow(ctx)
		if err == nil {
			e.kept, e.commits = a.Versions(), a.Versions()
		}
		return e, err
	}
	err = t.view(ctx, func(tx *meta.Tx, entry meta.Table) error {
		gaps, err := tx.Gaps(entry)
		if err == nil {
			e.kept, e.commits = gaps.Missing(manifest.Span{Last: entry.Head}), manifest.SpanSet{{First: entry.First, Last: entry.Head}}
			e.tags, err = tx.Tags(entry.ID)
		}
		return err
	})
	return e, err
}

// folder returns one of the table's folders that holds no rows, or nil.
func (t *Table) folder(name string, modTime time.Time) *node {
	var list func(extent) []child
	switch name {
	case "":
		list = extent.listTable
	case changesFolder:
		list = extent.listChanges
	case tagsFolder:
		list = extent.listTags
	case commitsFolder:
		list = extent.listCommits
	case atFolder, incrementalFolder:
		list = func(extent) []child { return nil }
	default:
		return nil
	}
	return &node{modTime: modTime, list: func(ctx context.Context) ([]child, error) {
		e, err := t.extent(ctx)
		return list(e), err
	}}
}

func (e extent) listTable() []child {
	children := []child{{name: tableFile}, {name: versionFile}}
	for _, name := range []string{atFolder, changesFolder, commitsFolder, incrementalFolder, latestFolder, tagsFolder} {
		children = append(children, child{name: name, isDir: true})
	}
	return append(children, listNumbered(e.kept, "v%d")...)
}

// listChanges leaves out the commit after each gap, since its changes need the version before it.
func (e extent) listChanges() []child {
	commits := slices.Clone(e.kept)
	for i := range commits {
		if commits[i].First > 0 {
			commits[i].First++
		}
	}
	return listNumbered(commits, "%d")
}

// listNumbered lists every version, however many there are: a pattern such as changes/*/ would miss the others.
func listNumbered(versions []manifest.Span, format string) (children []child) {
	for _, span := range versions {
		for version := span.First; version <= span.Last; version++ {
			children = append(children, child{name: fmt.Sprintf(format, version), isDir: true})
		}
	}
	return children
}

func (e extent) listTags() (children []child) {
	for _, tag := range e.tags {
		children = append(children, child{name: tag.Name, isDir: true})
	}
	return children
}

func (e extent) listCommits() (children []child) {
	for _, span := range e.commits {
		for version := span.First; version <= span.Last; version++ {
			children = append(children, child{name: fmt.Sprintf("%d.json", version)})
		}
	}
	return children
}
