package fusefs

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"strconv"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"lakefs-mount/fusefs/internal/caller"
	"lakefs-mount/fusefs/internal/inbox"
)

// findWriteGroup returns the id of Options.WriteGroup, or nil if no group is given.
func findWriteGroup(options Options) (*uint32, error) {
	number := options.WriteGroup
	switch {
	case number == "":
		return nil, nil
	case !options.AllowOther:
		return nil, errors.New("a write group is of no use unless other users may enter; set AllowOther too")
	}
	if group, err := user.LookupGroup(number); err == nil {
		number = group.Gid
	}
	id, err := strconv.ParseUint(number, 10, 32)
	if err != nil {
		return nil, fmt.Errorf("there is no group %q; give --write-group a name that getent group lists, or a number", options.WriteGroup)
	}
	return new(uint32(id)), nil
}

func callerOf(ctx context.Context) caller.Caller {
	c, _ := fuse.FromContext(ctx) // every request has a caller
	return caller.Caller{Thread: c.Pid, User: c.Uid, Group: c.Gid}
}

// mayWrite is the only permission check. The kernel makes none, since the modes in this mount say nothing about who may write.
func (m *filesystem) mayWrite(who caller.Caller) bool {
	return who.User == m.owner.Uid || who.User == 0 || m.writeGroup != nil && who.InGroup(*m.writeGroup)
}

// admitWriter refuses anyone who may not write, and logs the way out.
func (m *filesystem) admitWriter(who caller.Caller, place inbox.Place) syscall.Errno {
	if m.mayWrite(who) {
		return 0
	}
	m.log(fmt.Sprintf("%s: %s may only read the tables; mount with --write-group, and a group of theirs", place, who.Name()))
	return syscall.EACCES
}
