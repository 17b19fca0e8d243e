package commit

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

// shownTag returns the version that a ref was shown to name.
func (c *change) shownTag(name string) (version int64, exists bool) {
	ref, exists := c.shown.Metadata.Refs[name]
	if !exists {
		return 0, false
	}
	return versionOf(c.shown.Metadata.Snapshot(ref.SnapshotID)), true
}

// checkTags fails if a tag that the request changes is no longer as it was shown. Tags are set without a lock.
func (c *change) checkTags(tx *meta.Tx) error {
	for name := range c.draft.tags {
		version, wasShown := c.shownTag(name)
		switch tag, exists, err := tx.Tag(c.table.ID, name); {
		case err != nil:
			return err
		case wasShown && !exists && lake.CheckTagName(name) != nil:
			return fmt.Errorf("the ref %s is the number of a version, so it cannot be moved or dropped", name)
		case exists != wasShown || tag.Version != version:
			return stale("the tag %q has changed", name)
		}
	}
	return nil
}

// retag sets and removes the draft's tags, in the commit's transaction and after its versions.
func (c *change) retag(tx *meta.Tx, j *write.Joint, micros int64) error {
	for _, name := range slices.Sorted(maps.Keys(c.draft.tags)) {
		var op write.Tagging
		id := c.draft.tags[name]
		switch shown := c.shown.Metadata.Snapshot(id); {
		case id == spec.NoSnapshot:
			if _, exists := c.shownTag(name); !exists {
				continue
			}
			op = write.Untag{Name: name}
		case shown != nil:
			op = write.Tag{Name: name, Version: fmt.Sprintf("v%d", versionOf(shown)), Force: true}
		case id == c.draft.main:
			op = write.Tag{Name: name, Version: "latest", Force: true}
		default:
			return fmt.Errorf("the snapshots of one commit become one version, so the tag %.140q can name only the last; commit them one by one", name)
		}
		if err := j.Retag(tx, c.table, op, micros); errors.Is(err, lake.ErrNotFound) {
			return stale("%s", err.Error())
		} else if err != nil {
			return err
		}
	}
	return nil
}
