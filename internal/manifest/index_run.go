package manifest

// ForClone returns the run as a clone has it. tombstonesFrom is the first of the source's versions whose tombstones still count.
func (r IndexRun) ForClone(tombstonesFrom int64) IndexRun {
	if !r.Cloned {
		r.Cloned, r.ExpiredBefore = true, tombstonesFrom
	} else if tombstonesFrom > 0 { // the source is a clone too, and all that it began with have expired
		r.ExpiredBefore = Forever
	}
	return r
}

// TombstoneVersion returns the version of the run's own table that counts as having made a stored tombstone. That is -1 if the
// tombstone had expired before the table was cloned.
func (r *IndexRun) TombstoneVersion(stored int64) int64 {
	switch {
	case !r.Cloned:
		return stored
	case stored < r.ExpiredBefore:
		return -1
	}
	return 0
}
