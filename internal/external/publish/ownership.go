package publish

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/storage"
)

// tableProperty holds the id of the table that a Delta table is published from.
const tableProperty = "lakefs-mount.table"

// read returns the Delta table, at version -1 if there is none yet.
func (d *destination) read(ctx context.Context) (*delta.State, error) {
	var err error
	if d.log, err = d.folder.List(ctx, delta.LogDir); err != nil && !tablefolder.IsMissing(err) {
		return nil, err
	} else if slices.ContainsFunc(d.log, func(e storage.Entry) bool { return !isTemporary(e.Name) }) {
		return delta.ReadState(ctx, d.folder)
	}
	return &delta.State{Version: -1}, d.walk(ctx, d.checkUnused)
}

// checkOwnership returns the provenance of the last export. It refuses a Delta table that this export may not change.
func (d *destination) checkOwnership(ctx context.Context, s *delta.State, tableID string) (provenance, error) {
	if s.Version < 0 {
		return provenance{}, nil
	} else if s.Metadata.Configuration[tableProperty] != tableID {
		return provenance{}, d.refuse("is a Delta table that was not published from this table on this branch, and export would replace its rows; remove it")
	} else if feature := unsupportedRequirement(s); feature != "" {
		return provenance{}, d.refuse("has been given Delta's %s, which export does not support; remove the table", feature)
	}
	return d.lastProvenance(ctx, s.Version)
}

func isTemporary(name string) bool {
	return strings.HasPrefix(name, ".partial-") || strings.HasPrefix(name, pendingPrefix)
}

// checkUnused refuses a folder's entry, unless it is from a first export that is running or was killed.
func (d *destination) checkUnused(name string, e storage.Entry) error {
	if isTemporary(e.Name) || e.IsFolder && name == delta.LogDir || !e.IsFolder && contentID(e.Name) != "" {
		return nil
	}
	return d.refuse("holds %q and is not a Delta table; empty it", name)
}

// lastProvenance finds the last export in the log. Other writers may have compacted or set properties since then, but not changed a row.
func (d *destination) lastProvenance(ctx context.Context, version int64) (provenance, error) {
	for ; version >= 0; version-- {
		var info commitInfo
		changesRows := false
		err := delta.ReadCommit(ctx, d.folder, version, func(a *delta.Action) error {
			if a.CommitInfo != nil {
				_ = json.Unmarshal(a.CommitInfo, &info) // another writer's commitInfo may be any JSON
			}
			changesRows = changesRows || a.Add != nil && a.Add.DataChange || a.Remove != nil && a.Remove.DataChange
			return nil
		})
		switch {
		case tablefolder.IsMissing(err):
			version = 0
		case err != nil:
			return provenance{}, err
		case info.Provenance != nil:
			return *info.Provenance, nil
		case changesRows:
			return provenance{}, d.refuse("had its rows changed by another writer in version %d, and export would undo that; remove it", version)
		}
	}
	return provenance{}, d.refuse("no longer has the last export in its log, so another writer may have changed its rows; remove it")
}

const (
	timestampNTZFeature            = "timestampNtz"
	featureReader, featureWriter   = 3, 7 // the versions that list their features
	plainestReader, plainestWriter = 1, 2
)

// plainFeatures are the features that writer version 2 implies.
var plainFeatures = []string{"appendOnly", "invariants"}

// unsupportedRequirement names something that the Delta table requires of writers and that export does not do, or returns "".
func unsupportedRequirement(s *delta.State) string {
	p := &s.Protocol
	for _, feature := range slices.Concat(p.WriterFeatures, p.ReaderFeatures) {
		if !slices.Contains(plainFeatures, feature) && feature != timestampNTZFeature && feature != "vacuumProtocolCheck" {
			return fmt.Sprintf("feature %.80q", feature)
		}
	}
	legacy := map[int]string{3: "checkConstraints", 4: "changeDataFeed and generatedColumns", 5: "columnMapping", 6: "identityColumns"}
	switch version := p.MinWriterVersion; {
	case legacy[version] != "":
		return fmt.Sprintf("writer version %d, for %s", version, legacy[version])
	case version > featureWriter:
		return fmt.Sprintf("writer version %d", version)
	case p.MinReaderVersion == 2:
		return `feature "columnMapping"`
	case strings.Contains(s.Metadata.SchemaString, `"delta.invariants"`): // a column has a condition that writers must check
		return `feature "invariants"`
	}
	return ""
}

// protocolFor returns the lowest protocol that supports a schema. Delta forbids lowering a table's protocol.
func protocolFor(was delta.Protocol, hasTimestampNTZ bool) (p delta.Protocol, isNew bool) {
	switch {
	case hasTimestampNTZ && !slices.Contains(was.ReaderFeatures, timestampNTZFeature):
		features := slices.Concat(was.WriterFeatures, plainFeatures, []string{timestampNTZFeature})
		slices.Sort(features)
		return delta.Protocol{
			MinReaderVersion: featureReader, ReaderFeatures: append(slices.Clip(was.ReaderFeatures), timestampNTZFeature),
			MinWriterVersion: featureWriter, WriterFeatures: slices.Compact(features),
		}, true
	case was.MinWriterVersion == 0:
		return delta.Protocol{MinReaderVersion: plainestReader, MinWriterVersion: plainestWriter}, true
	}
	return was, false
}
