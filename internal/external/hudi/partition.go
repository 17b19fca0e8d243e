package hudi

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/schema"
)

// partitioning is how a table's folders are named.
type partitioning struct {
	partitionBy []string
	// pathHoldsValues is false if a folder may be named for a derived value, such as the hour of a timestamp.
	pathHoldsValues                      bool
	isHiveStyle, isEscaped, dropsColumns bool
	// hasOldNull means that a null is spelled "default", as before table version 5. In a string column, Hudi reads that as text.
	hasOldNull bool
}

func partitioningOf(p properties, keyGenerator string, tableVersion int) partitioning {
	how := partitioning{
		isHiveStyle: p.isTrue("datasource.write.hive_style_partitioning"),
		isEscaped:   p.isTrue("datasource.write.partitionpath.urlencode"),
		hasOldNull:  tableVersion < 5,
	}
	family := strings.NewReplacer("keygenerator", "", "avro", "", "_", "").Replace(keyGenerator)
	how.pathHoldsValues = family == "simple" || family == "complex" || family == "custom"
	for _, field := range p.list("table.partition.fields") {
		name, kind, _ := strings.Cut(field, ":")
		how.partitionBy = append(how.partitionBy, name)
		how.pathHoldsValues = how.pathHoldsValues && (family != "custom" || strings.EqualFold(kind, "simple"))
	}
	how.pathHoldsValues = how.pathHoldsValues && !p.isTrue("datasource.write.slash.separated.date.partitioning")
	how.dropsColumns = len(how.partitionBy) > 0 && p.isTrue("datasource.write.drop.partition.columns")
	return how
}

// partition is a folder of file groups.
type partition struct {
	how *partitioning
	dir string
}

// Partition returns a column's value from the folder's name, for manifest.Foreign.
func (p partition) Partition(column string, t *schema.Type) (value []byte, isGiven bool, err error) {
	if p.how == nil || !p.how.pathHoldsValues {
		return nil, false, nil
	}
	level := slices.IndexFunc(p.how.partitionBy, func(name string) bool { return strings.EqualFold(name, column) })
	if level < 0 {
		return nil, false, nil
	}
	value, err = p.value(level, t)
	return value, err == nil || p.how.dropsColumns, err
}

func (p partition) value(level int, t *schema.Type) (_ []byte, err error) {
	levels := []string{p.dir} // the value of a single column may have slashes
	if len(p.how.partitionBy) > 1 {
		levels = strings.Split(p.dir, "/")
	}
	if len(levels) != len(p.how.partitionBy) || p.dir == "." {
		return nil, fmt.Errorf("the folder %q does not have a level for each partition column", p.dir)
	}
	text := levels[level]
	if p.how.isHiveStyle {
		name, value, _ := strings.Cut(text, "=")
		if text = value; !strings.EqualFold(name, p.how.partitionBy[level]) {
			return nil, fmt.Errorf("the folder %q is not named for the column", p.dir)
		}
	}
	if p.how.isEscaped {
		if text, err = url.PathUnescape(text); err != nil {
			return nil, err
		}
	}
	switch {
	case text == manifest.NullPartition, text == "default" && p.how.hasOldNull && t.Kind != schema.String:
		return nil, nil
	case t.Kind == schema.Timestamp || t.Kind == schema.Time || t.Kind == schema.Binary || t.Kind.IsNested():
		return nil, fmt.Errorf("a %s that is only in a folder's name is not supported, as writers spell it differently", t.Kind)
	}
	value, err := scalar.Parse([]byte{}, t, []byte(text))
	if err != nil {
		return nil, fmt.Errorf("%q is no %s: %w", text, t, err)
	}
	return value, nil
}
