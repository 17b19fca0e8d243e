package versions

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/access"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/remote"
	"lakefs-mount/internal/storage/s3"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
	"lakefs-mount/meta/postgres"
)

// InitOptions are the options of Init. Credentials come from the usual variables and files.
type InitOptions struct {
	// Meta is a URL like postgres://user@host/database?schema=name. If it is empty, the metadata is in the folder.
	Meta string
	// Data is a URL like s3://bucket/prefix. If it is empty, the files are in the folder, or wherever the lake at Meta has them.
	Data string
	// CacheSize, if set, takes the place of DefaultCacheSize for all users of the folder. It needs Meta or Data.
	CacheSize int64
	Notice    func(text string) // may be nil
}

// InitResult describes a lake after Init.
type InitResult struct {
	// Meta and Data are URLs with no credentials, or folders in the lake's.
	Meta string `json:"meta"`
	Data string `json:"data"`
	// Created is false if the lake was there already, and the folder has at most joined it.
	Created bool `json:"created"`
}

// Init makes dir the folder of a lake with no tables. If Meta holds a lake already, dir becomes another way to that one.
// Repeating it changes nothing but the cache's size, and the address of a database that has moved.
func Init(ctx context.Context, dir string, options InitOptions) (InitResult, error) {
	l, err := OpenOrNew(dir)
	if err != nil {
		return InitResult{}, err
	}
	defer l.tidyUnborn()()
	f := founding{Lake: l, given: options.Meta, notice: (&WriteOptions{Notice: options.Notice}).notice}
	if err = f.plan(options); err == nil {
		err = f.run(cache.Bypass(ctx))
	}
	return InitResult{f.wanted.Meta, f.wanted.Data, f.created}, err
}

// founding is an Init on its way. Its Lake is the folder as it was.
type founding struct {
	*Lake
	notice  func(format string, args ...any)
	given   string // the address, with any password
	address postgres.Address
	wanted  settings
	created bool
}

func (f *founding) plan(options InitOptions) (err error) {
	f.wanted = localSettings(formatLocal)
	if options.Meta != "" {
		if f.address, err = postgres.Parse(options.Meta); err != nil {
			return err
		}
		f.wanted.Meta = f.address.URL
	}
	if options.Data != "" {
		root, err := s3.Parse(options.Data)
		if err != nil {
			return err
		}
		f.wanted.Data = root.String()
	}
	switch isLocal := options.Meta == "" && options.Data == ""; {
	case options.CacheSize < 0 || isLocal && options.CacheSize > 0:
		return errors.New("only a lake that has --meta or --data keeps a size for its cache; give --cache-size to mount")
	case !isLocal:
		f.wanted.Format, f.wanted.ID, f.wanted.CacheSize = max(formatServed, f.settings.Format), cmp.Or(f.settings.ID, randomID()), cmp.Or(options.CacheSize, f.settings.CacheSize)
	}
	switch was := f.settings; {
	case f.db == nil && exists(filepath.Join(f.dir, metaFile)) && f.wanted.hasServers():
		return noLake(f.dir)
	case f.db == nil:
		f.noticeOtherFiles(f.notice)
	case was.isShared() != f.wanted.isShared() || was.Data != f.wanted.Data && (options.Data != "" || !was.isShared()):
		return f.isAnother()
	}
	return nil
}

func (f *founding) isAnother() error {
	return errorOf(ErrExists, "%s is another lake, with its metadata in %s and its files in %s; run init for a new folder, and to move the tables there: lakefs-mount backup %[1]s NEW",
		f.dir, f.settings.Meta, f.settings.Data)
}

func (f *founding) run(ctx context.Context) (err error) {
	isNew := f.db == nil
	switch {
	case f.wanted.isShared():
		err = f.foundOrJoin(ctx)
	case isNew && f.wanted.hasServers():
		f.created, err = true, f.mark(ctx)
	case f.wanted.hasServers():
		err = f.CheckServers(ctx)
	default:
		f.created = isNew
	}
	switch {
	case err != nil:
		return err
	case isNew:
		err = f.establishAs(ctx, f.wanted)
	case f.wanted.hasServers():
		err = storage.ReplaceIn(access.Lake(f.dir), f.settingsPath(), f.wanted.write)
	}
	if err != nil && f.created && !f.wanted.isShared() {
		f.unmark(ctx)
	}
	if err != nil {
		return err
	}
	if f.created && f.wanted.hasServers() { // its first update makes it the owner, before anyone can copy it
		if lake, err := f.open(); err == nil {
			_ = lake.Settle(ctx) // or else the first write does
		}
	}
	if f.address.HadPassword {
		f.notice("the password has not been stored; for later commands, put it in PGPASSWORD or ~/.pgpass")
	}
	return nil
}

func (f *founding) foundOrJoin(ctx context.Context) error {
	found, err := postgres.Establish(ctx, f.address, postgres.Lake{ID: f.wanted.ID, Format: f.wanted.Format, Data: f.wanted.Data}, func() error {
		if f.db != nil {
			return f.isAnother()
		}
		f.created = true
		return f.mark(ctx)
	})
	switch {
	case errors.Is(err, kv.ErrInDoubt):
		return unknownIfInDoubt(err, "run init again")
	case err != nil && f.created:
		f.unmark(ctx)
		return err
	case err != nil:
		return err
	case f.db != nil && found.ID != f.settings.ID:
		return f.isAnother()
	case f.wanted.isOnS3() && found.Data != f.wanted.Data:
		return errorOf(ErrExists, "%s holds a lake whose files are in %s; to join it, leave out --data, or for another lake, add ?schema=NAME to --meta", f.wanted.Meta, found.Data)
	}
	f.wanted.ID, f.wanted.Format, f.wanted.Data = found.ID, found.Format, found.Data
	joined, err := f.open()
	if err != nil {
		return err
	}
	if err := joined.db.View(ctx, func(*meta.Tx) error { return nil }); err != nil { // which checks the format
		return err
	}
	return joined.CheckServers(ctx)
}

// open returns the lake that is wanted, reached with any password that was given.
func (f *founding) open() (*Lake, error) {
	lake, withPassword := &Lake{dir: f.dir}, f.wanted
	withPassword.Meta = cmp.Or(f.given, metaFolder)
	return lake, lake.useSettings(withPassword)
}

// mark takes an empty place for the lake's objects. Two lakes in one place would each vacuum the other's.
func (f *founding) mark(ctx context.Context) error {
	store, err := f.storeAt(f.wanted.Data)
	if err != nil {
		return err
	}
	name := path.Join(markFolder, f.wanted.ID)
	taken := func(other string) error {
		if other == markFolder || path.Dir(other) == markFolder {
			return errorOf(ErrExists, "%s belongs to another lake; to join that, give its --meta, or choose another place; if that lake is gone, empty the place", f.wanted.Data)
		}
		return errorOf(ErrExists, "%s holds %q, and a lake needs a place of its own; choose an empty one", f.wanted.Data, other)
	}
	if names, err := store.List(ctx, ""); err != nil {
		return err
	} else if slices.Contains(names, markFolder) { // a table's folder may come before it
		return taken(markFolder)
	} else if len(names) > 0 {
		return taken(names[0])
	}
	w, err := store.Create(ctx, name)
	if err == nil {
		err = cmp.Or(w.Commit(), store.Sync(ctx, markFolder))
	}
	var marks []string
	if err == nil { // of two who come at once, at least one sees the other
		marks, err = store.List(ctx, markFolder)
	}
	if len(marks) > 1 {
		err = taken(marks[0])
	}
	if err != nil {
		f.unmark(ctx)
	}
	return err
}

func (f *founding) unmark(ctx context.Context) {
	if store, err := f.storeAt(f.wanted.Data); err == nil && f.wanted.hasServers() {
		_ = store.Delete(remote.Briefly(ctx), path.Join(markFolder, f.wanted.ID)) // if it stays, the next init says so
	}
}

// establishAs is establish for settings that must be the ones that last.
func (l *Lake) establishAs(ctx context.Context, s settings) error {
	if err := l.establish(ctx, s); err != nil {
		return err
	}
	stored, err := l.readSettings()
	if err == nil && stored.ID != s.ID {
		err = errorOf(fs.ErrExist, "%s has become another lake meanwhile; choose another folder", l.dir)
	}
	return err
}
