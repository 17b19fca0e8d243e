package lake

import (
	"context"
	"time"
)

// RecentRevision returns the metadata's revision. On PostgreSQL it returns one that was current a moment ago, which needs
// no round trip. Such a revision may vouch only for the names of served files: whatever takes such a name away calls AwaitLookups.
func (l *Lake) RecentRevision(ctx context.Context) (uint64, error) {
	db, err := l.Readable(ctx)
	if err != nil {
		return 0, err
	} else if l.Server != nil {
		return l.Server.RecentRevision(ctx)
	}
	return db.Revision(ctx)
}

// IsRecent reports whether a transaction that began at a time may still vouch for the names of served files.
func (l *Lake) IsRecent(began time.Time) bool { return l.Server != nil && l.Server.IsRecent(began) }

// AwaitLookups returns once no machine finds a served file any more that this process has dropped, renamed, untagged, vacuumed or purged.
func (l *Lake) AwaitLookups() {
	if l.Server != nil {
		l.Server.AwaitRecentRevisions()
	}
}
