package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"al.essio.dev/pkg/shellescape"
	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

// identity hashes the location of the metadata, and of the objects if they are in the
// folder. Copying changes it, but renaming the folder does not.
func (l *Lake) identity(ctx context.Context) (uint64, error) {
	folder := MetaFolder
	var database string
	if l.Settings.IsShared() {
		var err error
		if database, err = l.Server.Identity(ctx); err != nil || l.Settings.HasRemoteData() {
			return xxh3.HashString(database), err
		}
		folder = DataFolder
	}
	inode, born, err := identify(filepath.Join(l.Dir, folder))
	if l.Settings.IsShared() { // the folder may be on NFS, where only some clients see a time of birth
		born = unix.StatxTimestamp{}
	}
	return xxh3.Hash(fmt.Appendln(nil, database, inode, born.Sec, born.Nsec)), err
}

// identify returns a folder's inode number and birth time, which a copy does not share.
func identify(folder string) (inode uint64, born unix.StatxTimestamp, err error) {
	var info unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, folder, 0, unix.STATX_INO|unix.STATX_BTIME, &info); err != nil {
		return 0, born, &fs.PathError{Op: "statx", Path: folder, Err: err}
	}
	return info.Ino, info.Btime, nil
}

// refuseAsCopy returns an ErrCopy. The error also matches EROFS, since a copy is a read-only lake.
func (l *Lake) refuseAsCopy(why string) error {
	what, shared := "the metadata of "+l.Dir, l.Settings.Data
	if !l.Settings.HasRemoteData() {
		what, shared = l.Dir+" or its metadata", l.Settings.Meta
	}
	return Errorf(errors.Join(ErrCopy, syscall.EROFS), "%s %s; it may not write or vacuum, as two lakes that share %s would destroy each other's rows\n"+
		"for a lake of its own, run: lakefs-mount backup %[4]s NEW\nif it is to be the only one from now on, run: lakefs-mount take-over %[4]s",
		what, why, shared, shellescape.Quote(l.Dir))
}

// CheckOwner fails if this lake is a copy. Every Update checks that too, so this is for work that changes objects before its first Update.
func (l *Lake) CheckOwner(ctx context.Context) error {
	db, err := l.Metadata()
	if err = cmp.Or(err, l.CheckServers(ctx)); err != nil || db == nil {
		return err
	}
	err = db.CheckOwner(ctx)
	l.wasOwner.Store(err == nil)
	return err
}

// CheckOwnerOnce is CheckOwner until it has succeeded once. It saves a copy the work of a write that the commit would refuse.
func (l *Lake) CheckOwnerOnce(ctx context.Context) error {
	if !l.Settings.HasServers() || l.wasOwner.Load() {
		return nil
	}
	return l.CheckOwner(ctx)
}

// TakeOver is documented as versions.Lake.TakeOver.
func (l *Lake) TakeOver(ctx context.Context) (wasCopy bool, err error) {
	if !l.Settings.HasServers() {
		return false, errors.New(l.Dir + " has all its files in its own folder, so it needs no take-over")
	}
	db, err := l.Metadata()
	if err = cmp.Or(err, l.CheckServers(ctx)); err != nil {
		return false, err
	}
	if err := l.migration.Load().EnsureAsCopy(ctx); err != nil {
		return false, err
	}
	wasCopy, err = db.TakeOver(ctx)
	return wasCopy, UnknownIfInDoubt(err, "take over again")
}
