package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/backends"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
	"lakefs-mount/meta/postgres"
)

// InitOptions is documented as versions.InitOptions.
type InitOptions struct {
	Meta      string
	Data      string
	CacheSize int64
	Notice    func(text string)
}

// Init is documented as versions.Init. It returns the lake's settings, and whether the lake is new.
func Init(ctx context.Context, dir string, options InitOptions) (_ Settings, created bool, _ error) {
	l, err := OpenOrNew(dir)
	if err != nil {
		return Settings{}, false, err
	}
	defer l.Close()
	defer l.CleanupIfNotCreated()()
	n := initializer{Lake: l, given: options.Meta, notice: base.Notifier(options.Notice).Printf}
	if err = n.plan(options); err == nil {
		err = n.run(cache.Bypass(ctx))
	}
	return n.wanted, n.created, err
}

// initializer is the state of one Init. Its Lake is the folder as Init found it.
type initializer struct {
	*Lake
	notice  func(format string, args ...any)
	given   string // the metadata's URL, with any password
	address postgres.Address
	wanted  Settings
	created bool
}

func (n *initializer) plan(options InitOptions) (err error) {
	n.wanted = LocalSettings()
	if stored, _ := n.readSettings(); stored.isOld() { // only a migration changes the number
		n.wanted.Format = stored.Format
	}
	if options.Meta != "" {
		if n.address, err = postgres.Parse(options.Meta); err != nil {
			return err
		}
		n.wanted.Meta = n.address.URL
	}
	if options.Data != "" {
		store, err := backends.OpenURL(options.Data, nil)
		if err != nil {
			return err
		}
		n.wanted.Data = store.Locate("")
	}
	switch isLocal := options.Meta == "" && options.Data == ""; {
	case options.CacheSize < 0 || isLocal && options.CacheSize > 0:
		return errors.New("only a lake that has --meta or --data keeps a size for its cache; give --cache-size to mount")
	case !isLocal:
		n.wanted.ID, n.wanted.CacheSize = cmp.Or(n.Settings.ID, RandomID()), cmp.Or(options.CacheSize, n.Settings.CacheSize)
	}
	switch was := n.Settings; {
	case n.DB == nil && Exists(filepath.Join(n.Dir, MetaFile)) && n.wanted.HasServers():
		return NoLake(n.Dir)
	case n.DB == nil:
		n.NoticeOtherFiles(n.notice)
	case was.IsShared() != n.wanted.IsShared() || was.Data != n.wanted.Data && (options.Data != "" || !was.IsShared()):
		return n.errAnotherLake()
	}
	return nil
}

func (n *initializer) errAnotherLake() error {
	return Errorf(ErrExists, "%s is another lake, with its metadata in %s and its files in %s; run init for a new folder, and to move the tables there: lakefs-mount backup %s NEW",
		n.Dir, n.Settings.Meta, n.Settings.Data, shellescape.Quote(n.Dir))
}

func (n *initializer) run(ctx context.Context) (err error) {
	isNew := n.DB == nil
	switch {
	case n.wanted.IsShared():
		err = n.createOrJoin(ctx)
	case isNew && n.wanted.HasServers():
		n.created, err = true, n.mark(ctx)
	case n.wanted.HasServers():
		err = n.CheckServers(ctx)
	default:
		n.created = isNew
	}
	switch {
	case err != nil:
		return err
	case isNew:
		err = n.createExactly(ctx, n.wanted)
	case n.wanted.HasServers():
		err = n.replaceSettings(n.wanted)
	}
	if err != nil && n.created && !n.wanted.IsShared() {
		n.unmark(ctx)
	}
	if err != nil {
		return err
	}
	if n.created && n.wanted.HasServers() { // the first update makes this metadata the owner, before anyone can copy it
		if lake, err := n.open(); err == nil {
			_ = lake.WaitForCommits(ctx) // if this fails, the first write does it
			lake.Close()
		}
	}
	if n.address.HadPassword {
		n.notice("the password has not been stored; for later commands, put it in PGPASSWORD or ~/.pgpass")
	}
	return nil
}

func (n *initializer) createOrJoin(ctx context.Context) error {
	found, err := postgres.Establish(ctx, n.address, postgres.Lake{ID: n.wanted.ID, Format: kv.Format, Data: n.wanted.Data}, func() error {
		if n.DB != nil {
			return n.errAnotherLake()
		}
		n.created = true
		return n.mark(ctx)
	})
	switch {
	case errors.Is(err, kv.ErrInDoubt):
		return UnknownIfInDoubt(err, "run init again")
	case err != nil && n.created:
		n.unmark(ctx)
		return err
	case err != nil:
		return err
	case n.DB != nil && found.ID != n.Settings.ID:
		return n.errAnotherLake()
	case n.wanted.HasRemoteData() && found.Data != n.wanted.Data:
		return Errorf(ErrExists, "%s holds a lake whose files are in %s; to join it, leave out --data, or for another lake, add ?schema=NAME to --meta", n.wanted.Meta, found.Data)
	}
	n.wanted.ID, n.wanted.Format, n.wanted.Data = found.ID, min(n.wanted.Format, found.Format), found.Data
	joined, err := n.open()
	if err != nil {
		return err
	}
	defer joined.Close()
	if err := joined.DB.View(ctx, n.checkNamesNoBranch); err != nil { // every transaction also checks the format
		return err
	}
	return joined.CheckServers(ctx)
}

// checkNamesNoBranch refuses to join in a new folder named LAKE@BRANCH, as what is meant for the branch would then go to main.
func (n *initializer) checkNamesNoBranch(tx *meta.Tx) error {
	name := filepath.Base(n.Dir)
	at := strings.LastIndex(name, "@")
	if at <= 0 || meta.IsMain(name[at+1:]) || Exists(n.Dir) {
		return nil
	}
	b, err := tx.On(name[at+1:]).Branch()
	if err == nil {
		return fmt.Errorf("a folder named %s would mean main, and not the branch %s; run init for %s, and then use %[1]s", name, b.Name, name[:at])
	} else if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// open returns the wanted lake. It connects with the password that was given, which lake.json does not store.
func (n *initializer) open() (*Lake, error) {
	lake, withPassword := &Lake{opened: &opened{Dir: n.Dir}}, n.wanted
	withPassword.Meta = cmp.Or(n.given, MetaFolder)
	return lake, lake.useSettings(withPassword)
}

// mark reserves an empty location for the lake's objects, by writing the lake's id there.
// Two lakes in one location would vacuum each other's files.
func (n *initializer) mark(ctx context.Context) error {
	store, err := n.storeAt(n.wanted.Data)
	if err != nil {
		return err
	}
	name := path.Join(markFolder, n.wanted.ID)
	taken := func(other string) error {
		if other == markFolder || path.Dir(other) == markFolder {
			return Errorf(ErrExists, "%s belongs to another lake; to join that, give its --meta, or choose another place; if that lake is gone, empty the place", n.wanted.Data)
		}
		return Errorf(ErrExists, "%s holds %q, and a lake needs a place of its own; choose an empty one", n.wanted.Data, other)
	}
	if names, err := storage.Names(ctx, store, ""); err != nil {
		return err
	} else if slices.Contains(names, markFolder) { // a table's folder may be listed first
		return taken(markFolder)
	} else if len(names) > 0 {
		return taken(names[0])
	}
	w, err := store.Create(ctx, name, storage.WriteOptions{})
	if err == nil {
		err = cmp.Or(w.Commit(), store.Sync(ctx, markFolder))
	}
	var marks []string
	if err == nil { // if two inits race, at least one sees the other's mark
		marks, err = storage.Names(ctx, store, markFolder)
	}
	if len(marks) > 1 {
		err = taken(marks[0])
	}
	if err != nil {
		n.unmark(ctx)
	}
	return err
}

func (n *initializer) unmark(ctx context.Context) {
	if store, err := n.storeAt(n.wanted.Data); err == nil && n.wanted.HasServers() {
		_ = store.Delete(storage.CleanupContext(ctx), path.Join(markFolder, n.wanted.ID)) // if the mark stays, the next init reports it
	}
}

// createExactly is CreateOnDisk, but fails if another process has made the folder a different lake meanwhile.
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
