package publish

import (
	"fmt"
	"slices"

	"lakefs-mount/internal/external/delta"
)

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
	case s.Metadata.HasInvariants():
		return `feature "invariants"`
	}
	return ""
}

// protocolFor returns the lowest protocol that supports a schema. Delta forbids lowering a table's protocol.
func protocolFor(was delta.Protocol, hasWallClock bool) (p delta.Protocol, isNew bool) {
	switch {
	case hasWallClock && !slices.Contains(was.ReaderFeatures, timestampNTZFeature):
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
