package lake

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/local"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
	"lakefs-mount/meta/lease"
)

// PrivateLease follows a storage id. A private lake leases its objects' Number once it may have any there, so that a purge knows of them.
const PrivateLease = "/private"

// Private is a private lake. It shows the real lake as that is in each transaction, but its own metadata stays in memory, and its
// objects stay pending. So it needs no right to write until it has an object, and a crash leaves only orphans. As the real
// tables move on meanwhile, it must write only to the branches that NewBranch makes.
type Private struct {
	*Lake
	real      *Lake
	ctx       context.Context // its fences are those of the leases
	leases    lease.Holder
	first     *storage.Pending // gives its Number to all writes
	dryRunDir string
	tidy      func()

	mutex    sync.Mutex
	branches map[string]bool       // by id
	sources  map[string]meta.Table // by a fork's id, the real table, with the last version that the fork has of it as its Head
	objects  []string
}

// Private returns a private lake on the same branch, which the caller must close. In a dry run its objects go to a temporary
// folder. Otherwise they are durable files of the real store, which a commit to the real lake may name. That commit must
// use the returned context, in which it fails if the private lake has lost its leases.
func (l *Lake) Private(ctx context.Context, isDryRun bool) (context.Context, *Private, error) {
	ctx = kv.Fenced(ctx)
	p := &Private{
		real: l, ctx: context.WithoutCancel(ctx), first: storage.NewPending(ctx, nil, ""), tidy: l.CleanupIfNotCreated(),
		branches: map[string]bool{}, sources: map[string]meta.Table{},
	}
	p.Lake = &Lake{Branch: l.Branch, opened: &opened{
		Dir: l.Dir, Store: privateStore{l.Store, p}, Leases: lease.None{}, DB: meta.NewOverlay(l.Readable), private: p,
		Sizes: l.Sizes, SortSizes: l.SortSizes, AutoCompaction: l.AutoCompaction,
	}}
	p.TimedLeases.Term = lease.Term
	p.CacheFiles.Store(l.CacheFiles.Load())
	if isDryRun {
		var err error
		if p.dryRunDir, err = os.MkdirTemp("", "lakefs-mount-"); err != nil {
			return nil, nil, err
		}
		p.Store, p.tidy = storage.Overlay{Store: local.Store(p.dryRunDir), Real: l.Store}, func() { _ = os.RemoveAll(p.dryRunDir) }
	}
	return ctx, p, nil
}

// Close deletes the private lake's objects, except those that isKept passes, and ends its leases. isKept may be nil.
func (p *Private) Close(isKept func(object string) bool) {
	if isKept != nil {
		p.objects = slices.DeleteFunc(p.objects, isKept)
	}
	// An object that stays behind is an orphan, which vacuum deletes.
	_ = base.Parallel(p.ctx, len(p.objects), storage.ParallelRequests, func(ctx context.Context, i int) error {
		return p.real.Store.Delete(storage.CleanupContext(ctx), p.objects[i])
	})
	p.objects = nil
	p.leases.Release()
	p.TimedLeases.Release()
	p.tidy()
}

// privateStore notes the objects that a private lake creates.
type privateStore struct {
	storage.Store
	lake *Private
}

func (s privateStore) Unwrap() storage.Backend { return s.Store }

func (s privateStore) Create(ctx context.Context, name string, options storage.WriteOptions) (storage.Writer, error) {
	s.lake.mutex.Lock()
	s.lake.objects = append(s.lake.objects, name)
	s.lake.mutex.Unlock()
	return s.Store.Create(ctx, name, options)
}

// IsPrivate reports whether the lake's commits stay in memory, so that their versions will never exist under those numbers.
func (l *Lake) IsPrivate() bool { return l.private != nil }

// NewBranch returns an empty branch of the private lake. Its name is one that no real branch can have.
func (p *Private) NewBranch(ctx context.Context) (*Lake, error) {
	id := RandomID()
	p.mutex.Lock()
	p.branches[id] = true
	p.mutex.Unlock()
	return p.On("@" + id), p.Update(ctx, func(tx *meta.Tx) error { return tx.PutBranch(meta.Branch{ID: id, Name: "@" + id}) })
}

// LeaseTables returns the tables that the real branch has now, and leases their newest versions until Close.
func (p *Private) LeaseTables(ctx context.Context) ([]meta.Table, error) {
	p.real.ExpectLease()
	return meta.Query(ctx, p.real, func(tx *meta.Tx) ([]meta.Table, error) {
		tables, err := tx.Tables()
		if err != nil {
			return nil, err
		}
		heads := make([]lease.Lease, len(tables))
		for i, t := range tables {
			heads[i] = lease.Lease{Name: t.ID, Span: manifest.SpanOf(t.Head)}
		}
		return tables, p.leases.TakeAll(p.ctx, p.real.Leases, tx.KV(), heads...)
	})
}

// Fork forks a version of a table, under the entry's name, and leases that version until Close. tx is an Update on a branch from NewBranch.
func (p *Private) Fork(tx *meta.Tx, entry meta.Table, version int64) (meta.Table, error) {
	b, err := tx.Branch()
	if err == nil {
		err = p.lease(tx, entry, manifest.SpanOf(version))
	}
	if err != nil {
		return meta.Table{}, err
	}
	id := RandomID()
	if source, hasSource := p.sourceOf(entry); hasSource {
		source.Head = min(source.Head, version)
		p.mutex.Lock()
		p.sources[id] = source
		p.mutex.Unlock()
	}
	fork, err := tx.Fork(entry, version, id, b.ID)
	fork.Horizon = version // vacuum does not know the fork, so it may remove any earlier version
	return fork, errors.Join(err, tx.PutTable(fork))
}

// sourceOf returns the real table from which a table has its versions up to that entry's Head. It may be the table itself.
func (p *Private) sourceOf(entry meta.Table) (_ meta.Table, hasSource bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !p.branches[entry.Branch] {
		return entry, true
	}
	source, hasSource := p.sources[entry.ID]
	return source, hasSource
}

// lease leases those of a table's versions that the real lake stores, until Close.
func (p *Private) lease(tx *meta.Tx, entry meta.Table, versions manifest.Span) error {
	source, hasSource := p.sourceOf(entry)
	versions.Last = min(versions.Last, source.Head)
	if !hasSource || versions.First > versions.Last || p.leases.Has(p.real.Leases, source.ID, versions) {
		return nil
	}
	current, found, err := tx.Current(source)
	if !found {
		return cmp.Or(err, p.NoTable(entry.Name))
	}
	return p.real.Lease(context.WithValue(p.ctx, HolderKey{}, &p.leases), tx, current, versions)
}

// leasePending puts a write's objects under the lease that all of the private lake's share.
func (p *Private) leasePending(ctx context.Context, pending *storage.Pending) error {
	if p.dryRunDir != "" {
		return nil
	}
	pending.ShareNumber(p.first)
	if err := p.real.CheckOwnerOnce(ctx); err != nil {
		return err
	}
	if err := p.real.LeasePending(context.WithValue(p.ctx, HolderKey{}, &p.leases), pending); err != nil {
		return err
	}
	return p.leases.Take(p.ctx, p.real.Leases, nil, pending.Folder()+PrivateLease, manifest.SpanOf(pending.Number()))
}

// AwaitPrivateLakes waits a moment for the private lakes that have objects in some folders to close, and returns the folders
// in which one has not. It ignores those that come later, so a stream of short transactions does not hold a purge up.
func (l *Lake) AwaitPrivateLakes(ctx context.Context, folders []string) (open []string, err error) {
	const patience, pause = 2 * time.Second, 20 * time.Millisecond
	first, deadline := map[string]manifest.SpanSet{}, time.Now().Add(patience)
	for {
		open = nil
		for _, folder := range folders {
			taken, err := l.Leases.Taken(ctx, nil, folder+PrivateLease)
			if err != nil {
				return nil, err
			} else if _, isKnown := first[folder]; !isKnown {
				first[folder] = taken
			}
			if slices.ContainsFunc(taken, first[folder].Overlaps) {
				open = append(open, folder)
			}
		}
		if folders = open; len(open) == 0 || time.Now().After(deadline) {
			return open, nil
		}
		time.Sleep(pause)
	}
}
