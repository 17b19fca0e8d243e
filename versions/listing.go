package versions

import (
	"context"
	"fmt"
	"slices"
	"time"

	"lakefs-mount/internal/spans"
	"lakefs-mount/meta"
)

const listedVersions = 1000

// folder returns one of the table's folders that holds no rows.
func (t *Table) folder(modTime time.Time, list func(*meta.Tx, meta.Table) ([]child, error)) *node {
	return &node{modTime: modTime, list: func(ctx context.Context) (children []child, err error) {
		err = t.view(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
			children, err = list(tx, entry)
			return err
		})
		return children, err
	}}
}

func listTable(tx *meta.Tx, entry meta.Table) ([]child, error) {
	children := []child{{name: tableFile}, {name: versionFile}}
	for _, name := range []string{atFolder, changesFolder, commitsFolder, incrementalFolder, latestFolder, tagsFolder} {
		children = append(children, child{name: name, isDir: true})
	}
	gaps, err := tx.Gaps(entry)
	return append(children, listNewest(gaps, entry.Head, "v%d")...), err
}

// listChanges leaves out the commit after each gap too, since its changes need the version before it.
func listChanges(tx *meta.Tx, entry meta.Table) ([]child, error) {
	gaps, err := tx.Gaps(entry)
	for _, gap := range slices.Clone(gaps) {
		gaps.Add(spans.Of(gap.Last + 1))
	}
	return listNewest(gaps, entry.Head, "%d"), err
}

func listNewest(gaps spans.Set, head int64, format string) (children []child) {
	for _, kept := range slices.Backward(gaps.Missing(spans.Span{Last: head})) {
		for version := kept.Last; version >= kept.First && len(children) < listedVersions; version-- {
			children = append(children, child{name: fmt.Sprintf(format, version), isDir: true})
		}
	}
	return children
}

func listTags(tx *meta.Tx, entry meta.Table) (children []child, err error) {
	tags, err := tx.Tags(entry.ID)
	for _, tag := range tags {
		children = append(children, child{name: tag.Name, isDir: true})
	}
	return children, err
}

func listCommits(_ *meta.Tx, entry meta.Table) ([]child, error) {
	children := make([]child, entry.Head+1)
	for version := range children {
		children[version].name = fmt.Sprintf("%d.json", version)
	}
	return children, nil
}
