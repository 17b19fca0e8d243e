package threeway

import "sort"

// LastShared returns the last version that is in the histories of both sides, or -1.
func (s *Side) LastShared(other *Side) int64 {
	versions := min(s.Commit.Version, other.Commit.Version) + 1
	return int64(sort.Search(int(versions), func(v int) bool { return s.Entry.OwnerOf(int64(v)) != other.Entry.OwnerOf(int64(v)) })) - 1
}
