package foreign

import "context"

// Entry is something in a folder.
type Entry struct {
	Name             string
	IsFolder, IsLink bool
}

// List returns the entries of a folder, in no order. On S3, one that does not exist has none.
func (f Folder) List(ctx context.Context, name string) ([]Entry, error) {
	entries, err := f.list(ctx, f.Path(name))
	return entries, f.Fault(name, err)
}

// Tree returns a List for going through all the folders. On S3, they are listed here, at once.
func (f Folder) Tree(ctx context.Context) (func(name string) ([]Entry, error), error) {
	list, err := f.tree(ctx)
	return func(name string) ([]Entry, error) {
		entries, err := list(ctx, f.Path(name))
		return entries, f.Fault(name, err)
	}, f.Fault(".", err)
}

// Listing is a folder from some moment on. What it tells is at least as new as that.
type Listing interface {
	// Names returns those of the entries, in no order.
	Names(ctx context.Context) ([]string, error)
	// Stat describes an entry, which goes by its name in the table. It returns the zero value for one that is missing.
	Stat(ctx context.Context, name string) Info
	// Renew returns the listing itself if nothing has changed since, or else one from now on.
	Renew(ctx context.Context, ends Ends) (Listing, error)
}

// Ends tells where a folder changes that holds a log, by names in the table. With its zero value, that may be anywhere.
type Ends struct {
	// No name up to After goes while Oldest stays, and any that comes is of no importance.
	Oldest, After string
}

// Watch returns the listing of a folder from now on.
func (f Folder) Watch(ctx context.Context, name string) (Listing, error) { return f.watch(ctx, name) }

// Stamp tells the states of a file apart.
type Stamp struct {
	Info
	inode     uint64
	isSettled bool
}

// Stamp is to be taken before the file is read.
func (f Folder) Stamp(ctx context.Context, name string) (Stamp, error) {
	stamp, err := f.stamp(ctx, f.Path(name))
	return stamp, f.Fault(name, err)
}

// Holds reports whether nothing can have changed between two stamps. A second change within one tick of a disk's clock leaves no trace.
func (s Stamp) Holds(later Stamp) bool { return s.isSettled && s == later }
