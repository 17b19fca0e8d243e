package delta

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"lakefs-mount/internal/external/foreign"
	"lakefs-mount/internal/external/tablelog"
)

// readerFeatures are the supported reader features.
var readerFeatures = []string{
	"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview", "v2Checkpoint", "vacuumProtocolCheck",
	"variantType", "variantType-preview", "variantShredding", "variantShredding-preview",
}

// table is a parsed protocol and metadata. It is immutable.
type table struct {
	tablelog.Columns
	folder     foreign.Folder
	partitions []string // the physical names of the partition columns
	hasFeed    bool
}

// tableOf returns the state's table, or an error if it needs an unsupported feature.
func (s *state) tableOf() (*table, error) {
	if s.table != nil && len(s.table.Schema.Fields) > 0 {
		return s.table, nil
	}
	t, err := newTable(s.protocol, s.metadata)
	if err == nil && len(t.Schema.Fields) == 0 && len(s.files) > 0 {
		err = errors.New("it is empty")
	}
	if feature, isUnsupported := errors.AsType[tablelog.FeatureError](err); isUnsupported {
		return nil, tablelog.Unsupported(s.folder, fmt.Sprintf("%s at v%d", feature, s.version))
	} else if err != nil {
		return nil, s.folder.Fault(LogDir, corrupt("the schema of v%d: %w", s.version, err))
	}
	t.folder, s.table = s.folder, t
	return t, nil
}

func newTable(p *Protocol, m *Metadata) (t *table, err error) {
	const newestReader = 3
	if p.MinReaderVersion < 1 || p.MinReaderVersion > newestReader {
		return nil, tablelog.FeatureError(fmt.Sprintf("Delta's reader version %d", p.MinReaderVersion))
	}
	if unknown := slices.DeleteFunc(slices.Clone(p.ReaderFeatures), func(f string) bool { return slices.Contains(readerFeatures, f) }); len(unknown) > 0 {
		return nil, tablelog.FeatureError(fmt.Sprintf("the Delta feature %.200q", strings.Join(unknown, ", ")))
	}
	if provider := m.Format.Provider; provider != "" && !strings.EqualFold(provider, "parquet") {
		return nil, tablelog.FeatureError(fmt.Sprintf("data files in the format %.80q", provider))
	}
	mapping := strings.ToLower(m.Configuration["delta.columnMapping.mode"])
	switch {
	case mapping == "" || mapping == "none" || p.MinReaderVersion != 2 && !slices.Contains(p.ReaderFeatures, "columnMapping"):
		mapping = ""
	case mapping != mappingByName && mapping != mappingByID:
		return nil, tablelog.FeatureError(fmt.Sprintf("the columnMapping mode %.80q", mapping))
	}
	t = &table{hasFeed: strings.EqualFold(m.Configuration["delta.enableChangeDataFeed"], "true")}
	if m.SchemaString == "" { // a pipeline may make its table before it knows the columns
		return t, nil
	}
	if t.Columns, err = parseSchema(m.SchemaString, mapping); err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(m.Configuration)) {
		if name, is := strings.CutPrefix(key, "delta.constraints."); is {
			t.Rules = append(t.Rules, fmt.Sprintf("the constraint %.80q", name))
		}
	}
	for _, name := range m.PartitionColumns {
		column := t.Schema.Find(name)
		if column < 0 {
			return nil, fmt.Errorf("it lacks the partition column %.80q", name)
		}
		f := &t.Schema.Fields[column]
		delete(t.Naming.Defaults, f.ID) // a null partition value does not get the default
		t.PartitionBy, t.partitions = append(t.PartitionBy, f.Name), append(t.partitions, t.Naming.Of(f).Name)
	}
	return t, nil
}
