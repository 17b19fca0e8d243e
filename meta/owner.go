package meta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/storage"
)

// owner says which copy of the metadata may change a lake's objects, and how many updates that copy has made. The metadata stores
// it as an entry. The object store holds it as a fencing token, which is the name of an empty object.
type owner struct {
	Epoch    int64  `json:"epoch"`  // counts the take-overs
	Identity uint64 `json:"place"`  // see Guard.Identity
	Serial   int64  `json:"serial"` // counts the updates
}

const tokenFormat = "owner.%d.%x.%d"

func (o owner) compare(other owner) int {
	return cmp.Or(cmp.Compare(o.Epoch, other.Epoch), cmp.Compare(o.Identity, other.Identity), cmp.Compare(o.Serial, other.Serial))
}

// Guard keeps two copies of the metadata from using one object store, where each would vacuum the other's files.
//
// An ordinary copy has another identity. A cloned disk, or metadata that was rolled back, has the same identity but is
// behind the newest fencing token, since each update writes a token. Both tests are needed: tokens alone would give the lake
// to whichever copy wrote first. They cost each commit one listing and one empty object.
type Guard struct {
	Store  storage.Store
	Folder string // holds the fencing tokens
	// Identity returns a number that copying the metadata changes.
	Identity func(context.Context) (uint64, error)
	// Refuse makes the error for metadata that is not the owner.
	Refuse func(why string) error
}

// Guarded returns the same metadata with a guard on each Update. If the lake has no owner yet, the first Update makes this copy the owner.
func (db *DB) Guarded(g *Guard) *DB { return &DB{store: db.store, guard: g} }

// ownerCheck is what a guard reads before a transaction. A token is written after its
// update, so the owner's entry is never behind these tokens.
type ownerCheck struct {
	*Guard
	identity uint64
	tokens   []owner // oldest first
}

func (g *Guard) readTokens(ctx context.Context) (ownerCheck, error) {
	s := ownerCheck{Guard: g}
	var asking errgroup.Group
	asking.Go(func() (err error) {
		s.identity, err = g.Identity(ctx)
		return err
	})
	names, err := storage.Written(ctx, g.Store, g.Folder)
	for name := range names {
		var o owner
		if _, err := fmt.Sscanf(path.Base(name), tokenFormat, &o.Epoch, &o.Identity, &o.Serial); err == nil {
			s.tokens = append(s.tokens, o)
		}
	}
	slices.SortFunc(s.tokens, owner.compare)
	err = cmp.Or(asking.Wait(), err)
	return s, err
}

func (s ownerCheck) newest() owner {
	if len(s.tokens) == 0 {
		return owner{}
	}
	return s.tokens[len(s.tokens)-1]
}

// verify returns the owner entry, or fails if this metadata is not the owner and may not become it.
func (s ownerCheck) verify(tx *Tx) (owner, error) {
	own, found, err := find[owner](tx, key{kindOwner})
	switch newest := s.newest(); {
	case errors.Is(err, errDamaged):
		return own, s.Refuse("has a damaged record of its owner")
	case err != nil:
		return own, err
	case !found && len(s.tokens) == 0:
		return owner{Epoch: 1, Identity: s.identity}, nil
	case found && own.Identity != s.identity:
		return own, s.Refuse("is a copy, or has been restored or moved")
	case own.compare(newest) >= 0:
		return own, nil
	case own.Epoch == newest.Epoch && own.Identity == newest.Identity || !found:
		return own, s.Refuse("lacks changes that the lake has had, so it is a copy or has been put back")
	}
	return own, s.Refuse("has been taken over by a copy")
}

func (s ownerCheck) tokenName(o owner) string {
	return path.Join(s.Folder, fmt.Sprintf(tokenFormat, o.Epoch, o.Identity, o.Serial))
}

// writeToken writes a fencing token. Meanwhile it deletes the tokens that were already outdated.
func (s ownerCheck) writeToken(ctx context.Context, o owner) error {
	const mostDeletions = 8
	var deleting errgroup.Group
	defer func() { _ = deleting.Wait() }() // a later update deletes what stays
	for _, old := range s.tokens[:min(max(len(s.tokens)-1, 0), mostDeletions)] {
		deleting.Go(func() error { return s.Store.Delete(ctx, s.tokenName(old)) })
	}
	w, err := s.Store.Create(ctx, s.tokenName(o), storage.WriteOptions{})
	if err == nil {
		err = cmp.Or(w.Commit(), s.Store.Sync(ctx, s.Folder))
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (db *DB) guardedUpdate(ctx context.Context, fn func(*Tx) error) error {
	s, err := db.guard.readTokens(ctx)
	if err != nil {
		return err
	}
	var own owner
	err = db.update(ctx, func(tx *Tx) (err error) {
		if own, err = s.verify(tx); err == nil {
			err = fn(tx)
		}
		if err != nil {
			return err
		}
		own.Serial++
		return tx.put(key{kindOwner}, own)
	})
	if err == nil {
		_ = s.writeToken(storage.CleanupContext(ctx), own) // the update has succeeded, and the next update's token covers it
	}
	return err
}

// CheckOwner fails as an Update would if this metadata is not the owner.
func (db *DB) CheckOwner(ctx context.Context) error {
	if db.guard == nil {
		return nil
	}
	s, err := db.guard.readTokens(ctx)
	if err != nil {
		return err
	}
	return db.View(ctx, func(tx *Tx) error {
		_, err := s.verify(tx)
		return err
	})
}

// TakeOver makes guarded metadata the owner, so that every other copy is refused. It reports whether another copy was the owner before.
func (db *DB) TakeOver(ctx context.Context) (wasAnother bool, _ error) {
	s, err := db.guard.readTokens(ctx)
	if err != nil {
		return false, err
	}
	var own owner
	err = db.update(ctx, func(tx *Tx) error {
		was, refusal := s.verify(tx)
		wasAnother, own = refusal != nil, owner{Epoch: max(was.Epoch, s.newest().Epoch) + 1, Identity: s.identity}
		return tx.put(key{kindOwner}, own)
	})
	if err != nil {
		return false, err
	}
	return wasAnother, s.writeToken(ctx, own)
}
