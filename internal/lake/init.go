package lake

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/backends"
	"lakefs-mount/internal/storage/cache"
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
	defer l.Close()
	defer l.CleanupIfNotCreated()()
	f := initializer{Lake: l, given: options.Meta, notice: base.Notifier(options.Notice).Printf}
	if err = f.plan(options); err == nil {
		err = f.run(cache.Bypass(ctx))
	}
	return InitResult{f.wanted.Meta, f.wanted.Data, f.created}, err
}

// initializer is an Init on its way. Its Lake is the folder as it was.
type initializer struct {
	*Lake
	notice  func(format string, args ...any)
	given   string // the address, with any password
	address postgres.Address
	wanted  Settings
	created bool
}

func (f *initializer) plan(options InitOptions) (err error) {
	f.wanted = LocalSettings()
	if stored, _ := f.readSettings(); stored.isOld() { // only a migration changes the number
		f.wanted.Format = stored.Format
	}
	if options.Meta != "" {
		if f.address, err = postgres.Parse(options.Meta); err != nil {
			return err
		}
		f.wanted.Meta = f.address.URL
	}
	if options.Data != "" {
		store, err := backends.OpenURL(options.Data, nil)
		if err != nil {
			return err
		}
		f.wanted.Data = store.Locate("")
	}
	switch isLocal := options.Meta == "" && options.Data == ""; {
	case options.CacheSize < 0 || isLocal && options.CacheSize > 0:
		return errors.New("only a lake that has --meta or --data keeps a size for its cache; give --cache-size to mount")
	case !isLocal:
		f.wanted.ID, f.wanted.CacheSize = cmp.Or(f.Settings.ID, RandomID()), cmp.Or(options.CacheSize, f.Settings.CacheSize)
	}
	switch was := f.Settings; {
	case f.DB == nil && Exists(filepath.Join(f.Dir, MetaFile)) && f.wanted.HasServers():
		return NoLake(f.Dir)
	case f.DB == nil:
		f.NoticeOtherFiles(f.notice)
	case was.IsShared() != f.wanted.IsShared() || was.Data != f.wanted.Data && (options.Data != "" || !was.IsShared()):
		return f.errAnotherLake()
	}
	return nil
}

func (f *initializer) errAnotherLake() error {
	return Errorf(ErrExists, "%s is another lake, with its metadata in %s and its files in %s; run init for a new folder, and to move the tables there: lakefs-mount backup %[1]s NEW",
		f.Dir, f.Settings.Meta, f.Settings.Data)
}

func (f *initializer) run(ctx context.Context) (err error) {
	isNew := f.DB == nil
	switch {
	case f.wanted.IsShared():
		err = f.createOrJoin(ctx)
	case isNew && f.wanted.HasServers():
		f.created, err = true, f.mark(ctx)
	case f.wanted.HasServers():
		err = f.CheckServers(ctx)
	default:
		f.created = isNew
	}
	switch {
	case err != nil:
		return err
	case isNew:
		err = f.createExactly(ctx, f.wanted)
	case f.wanted.HasServers():
		err = f.replaceSettings(f.wanted)
	}
	if err != nil && f.created && !f.wanted.IsShared() {
		f.unmark(ctx)
	}
	if err != nil {
		return err
	}
	if f.created && f.wanted.HasServers() { // its first update makes it the owner, before anyone can copy it
		if lake, err := f.open(); err == nil {
			_ = lake.WaitForCommits(ctx) // or else the first write does
			lake.Close()
		}
	}
	if f.address.HadPassword {
		f.notice("the password has not been stored; for later commands, put it in PGPASSWORD or ~/.pgpass")
	}
	return nil
}

func (f *initializer) createOrJoin(ctx context.Context) error {
	found, err := postgres.Establish(ctx, f.address, postgres.Lake{ID: f.wanted.ID, Format: kv.Format, Data: f.wanted.Data}, func() error {
		if f.DB != nil {
			return f.errAnotherLake()
		}
		f.created = true
		return f.mark(ctx)
	})
	switch {
	case errors.Is(err, kv.ErrInDoubt):
		return UnknownIfInDoubt(err, "run init again")
	case err != nil && f.created:
		f.unmark(ctx)
		return err
	case err != nil:
		return err
	case f.DB != nil && found.ID != f.Settings.ID:
		return f.errAnotherLake()
	case f.wanted.HasRemoteData() && found.Data != f.wanted.Data:
		return Errorf(ErrExists, "%s holds a lake whose files are in %s; to join it, leave out --data, or for another lake, add ?schema=NAME to --meta", f.wanted.Meta, found.Data)
	}
	f.wanted.ID, f.wanted.Format, f.wanted.Data = found.ID, min(f.wanted.Format, found.Format), found.Data
	joined, err := f.open()
	if err != nil {
		return err
	}
	defer joined.Close()
	if err := joined.DB.View(ctx, func(*meta.Tx) error { return nil }); err != nil { // which checks the format
		return err
	}
	return joined.CheckServers(ctx)
}

// open returns the lake that is wanted, reached with any password that was given.
func (f *initializer) open() (*Lake, error) {
	lake, withPassword := &Lake{Dir: f.Dir}, f.wanted
	withPassword.Meta = cmp.Or(f.given, MetaFolder)
	return lake, lake.useSettings(withPassword)
}

// mark takes an empty place for the lake's objects. Two lakes in one place would each vacuum the other's.
func (f *initializer) mark(ctx context.Context) error {
	store, err := f.storeAt(f.wanted.Data)
	if err != nil {
		return err
	}
	name := path.Join(markFolder, f.wanted.ID)
	taken := func(other string) error {
		if other == markFolder || path.Dir(other) == markFolder {
			return Errorf(ErrExists, "%s belongs to another lake; to join that, give its --meta, or choose another place; if that lake is gone, empty the place", f.wanted.Data)
		}
		return Errorf(ErrExists, "%s holds %q, and a lake needs a place of its own; choose an empty one", f.wanted.Data, other)
	}
	if names, err := storage.Names(ctx, store, ""); err != nil {
		return err
	} else if slices.Contains(names, markFolder) { // a table's folder may come before it
		return taken(markFolder)
	} else if len(names) > 0 {
		return taken(names[0])
	}
	w, err := store.Create(ctx, name, storage.WriteOptions{})
	if err == nil {
		err = cmp.Or(w.Commit(), store.Sync(ctx, markFolder))
	}
	var marks []string
	if err == nil { // of two who come at once, at least one sees the other
		marks, err = storage.Names(ctx, store, markFolder)
	}
	if len(marks) > 1 {
		err = taken(marks[0])
	}
	if err != nil {
		f.unmark(ctx)
	}
	return err
}

func (f *initializer) unmark(ctx context.Context) {
	if store, err := f.storeAt(f.wanted.Data); err == nil && f.wanted.HasServers() {
		_ = store.Delete(storage.CleanupContext(ctx), path.Join(markFolder, f.wanted.ID)) // if it stays, the next init says so
	}
}

// createExactly is establish for settings that must be the ones that last.
func (l *Lake) createExactly(ctx context.Context, s Settings) error {
	if err := l.CreateOnDisk(ctx, s); err != nil {
		return err
	}
	stored, err := l.readSettings()
	if err == nil && stored.ID != s.ID {
		err = Errorf(fs.ErrExist, "%s has become another lake meanwhile; choose another folder", l.Dir)
	}
	return err
}
