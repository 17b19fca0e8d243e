package fusefs

import (
	"context"
	"errors"

	"lakefs-mount/internal/read/view"
	"lakefs-mount/versions"
)

// leasedContent is the content of a native table's row file.
type leasedContent interface {
	FolderLeaser() func(context.Context) error
}

// leaseOnOpen returns the content for a file's node. A lookup takes no lease, since find and du look everything up.
func (f *folder) leaseOnOpen(content view.Content, child *file) view.Content {
	leased, isLeased := content.(leasedContent)
	if !isLeased {
		return content
	}
	f.takeLease.Store(new(leased.FolderLeaser()))
	return leasing{content, child}
}

// leasing is a content whose opening keeps its folder from vacuum.
type leasing struct {
	view.Content
	file *file
}

// Open implements view.Content. Versions share the node, and an open names no path. But the kernel
// has looked the name up just before, so the node's newest parent is the folder that is being read.
func (l leasing) Open(ctx context.Context) (*view.Reader, error) {
	if _, parent := l.file.Parent(); parent != nil {
		takeLease := *parent.Operations().(*folder).takeLease.Load()
		// If vacuum has come first, another version may still have this file.
		if err := takeLease(ctx); err != nil && !errors.Is(err, versions.ErrNotFound) {
			return nil, err
		}
	}
	return l.Content.Open(ctx)
}
