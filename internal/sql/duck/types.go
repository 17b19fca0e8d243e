//go:build cgo

package duck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	db "github.com/duckdb/duckdb-go-bindings"

	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/schema"
)

// plainType pairs a DuckDB scalar type that has no parameters with the stored type that holds its values.
type plainType struct {
	id   db.Type
	name string
	schema.Type
}

// jsonAlias is the only difference between DuckDB's JSON and VARCHAR.
const jsonAlias = "JSON"

var plainTypes = []plainType{
	{db.TypeBoolean, "BOOLEAN", schema.Type{Kind: schema.Bool}},
	{db.TypeTinyInt, "TINYINT", schema.Type{Kind: schema.Int8}},
	{db.TypeSmallInt, "SMALLINT", schema.Type{Kind: schema.Int16}},
	{db.TypeInteger, "INTEGER", schema.Type{Kind: schema.Int32}},
	{db.TypeBigInt, "BIGINT", schema.Type{Kind: schema.Int64}},
	{db.TypeUTinyInt, "UTINYINT", schema.Type{Kind: schema.Uint8}},
	{db.TypeUSmallInt, "USMALLINT", schema.Type{Kind: schema.Uint16}},
	{db.TypeUInteger, "UINTEGER", schema.Type{Kind: schema.Uint32}},
	{db.TypeUBigInt, "UBIGINT", schema.Type{Kind: schema.Uint64}},
	{db.TypeFloat, "FLOAT", schema.Type{Kind: schema.Float32}},
	{db.TypeDouble, "DOUBLE", schema.Type{Kind: schema.Float64}},
	{db.TypeVarchar, "VARCHAR", schema.Type{Kind: schema.String}},
	{db.TypeVarchar, jsonAlias, schema.Type{Kind: schema.JSON}},
	{db.TypeBlob, "BLOB", schema.Type{Kind: schema.Binary}},
	{db.TypeUUID, "UUID", schema.Type{Kind: schema.UUID}},
	{db.TypeDate, "DATE", schema.Type{Kind: schema.Date}},
	{db.TypeTime, "TIME", schema.Type{Kind: schema.Time, Unit: schema.Micro}},
	{db.TypeTimeNS, "TIME_NS", schema.Type{Kind: schema.Time, Unit: schema.Nano}},
	{db.TypeTimestamp, "TIMESTAMP", schema.Type{Kind: schema.Timestamp, Unit: schema.Micro}},
	{db.TypeTimestampNS, "TIMESTAMP_NS", schema.Type{Kind: schema.Timestamp, Unit: schema.Nano}},
	{db.TypeTimestampTZ, "TIMESTAMPTZ", schema.Type{Kind: schema.Timestamp, Unit: schema.Micro, Zone: "UTC"}},
	{db.TypeInterval, "INTERVAL", schema.Type{Kind: schema.Duration, Unit: schema.Micro}},
}

// plainTypeFor returns the DuckDB type in which queries see a stored scalar type other than a decimal.
func plainTypeFor(t *schema.Type) *plainType {
	seen := QueryType(*t)
	for i := range plainTypes {
		if p := &plainTypes[i]; p.Kind == seen.Kind && p.Unit == seen.Unit && p.Zone == seen.Zone {
			return p
		}
	}
	return &plainType{id: db.TypeInvalid}
}

// typeText returns the SQL for a type.
func typeText(t *schema.Type) string {
	members := make([]string, len(t.Fields))
	for i := range t.Fields {
		if members[i] = typeText(&t.Fields[i].Type); t.Kind == schema.Struct {
			members[i] = sqltext.Quote(t.Fields[i].Name) + " " + members[i]
		}
	}
	switch t.Kind {
	case schema.List:
		return members[0] + "[]"
	case schema.Map, schema.Struct:
		return fmt.Sprintf("%s(%s)", t.Kind, strings.Join(members, ", "))
	case schema.Decimal:
		return t.String()
	}
	return plainTypeFor(shown(t, true)).name
}

// logicalType returns the DuckDB type for a stored type. The caller must destroy it.
func logicalType(t *schema.Type) db.LogicalType {
	members, names := make([]db.LogicalType, len(t.Fields)), make([]string, len(t.Fields))
	for i := range t.Fields {
		members[i], names[i] = logicalType(&t.Fields[i].Type), t.Fields[i].Name
		defer db.DestroyLogicalType(&members[i])
	}
	switch t.Kind {
	case schema.List:
		return db.CreateListType(members[0])
	case schema.Map:
		return db.CreateMapType(members[0], members[1])
	case schema.Struct:
		return db.CreateStructType(members, names)
	case schema.Null:
		return db.CreateLogicalType(db.TypeSQLNull)
	case schema.Decimal:
		return db.CreateDecimalType(uint8(t.Precision), uint8(t.Scale))
	}
	logical := db.CreateLogicalType(plainTypeFor(t).id)
	if t.Kind == schema.JSON {
		db.LogicalTypeSetAlias(logical, jsonAlias)
	}
	return logical
}

// nearestType returns the stored type that is nearest to a DuckDB type, and destroys the latter. It sets needsCast
// if the values of the two are laid out differently.
func nearestType(logical db.LogicalType, needsCast *bool) schema.Type {
	defer db.DestroyLogicalType(&logical)
	member := func(t db.LogicalType) schema.Field { return schema.Field{Type: nearestType(t, needsCast)} }
	id := db.GetTypeId(logical)
	if id == db.TypeTimestampNS && db.LogicalTypeGetAlias(logical) == exactInstant {
		return schema.Type{Kind: schema.Timestamp, Unit: schema.Nano, Zone: "UTC"}
	}
	if id == db.TypeVarchar && db.LogicalTypeGetAlias(logical) == jsonAlias {
		return schema.Type{Kind: schema.JSON}
	}
	for _, plain := range plainTypes {
		if plain.id == id {
			return plain.Type
		}
	}
	switch id {
	case db.TypeDecimal:
		return schema.Type{Kind: schema.Decimal, Precision: int(db.DecimalWidth(logical)), Scale: int(db.DecimalScale(logical))}
	case db.TypeHugeInt:
		return schema.Type{Kind: schema.Decimal, Precision: schema.MaxPrecision}
	case db.TypeList:
		return schema.ListOf(member(db.ListTypeChildType(logical)))
	case db.TypeMap:
		key := member(db.MapTypeKeyType(logical))
		if key.Required = true; key.Type.Kind == schema.JSON {
			key.Type.Kind, *needsCast = schema.String, true
		}
		return schema.MapOf(key, member(db.MapTypeValueType(logical)))
	case db.TypeStruct:
		t := schema.Type{Kind: schema.Struct}
		for i := range db.StructTypeChildCount(logical) {
			t.Fields = append(t.Fields, member(db.StructTypeChildType(logical, i)))
			t.Fields[i].Name = db.StructTypeChildName(logical, i)
		}
		return t
	}
	switch *needsCast = true; id {
	case db.TypeArray:
		return schema.ListOf(member(db.ArrayTypeChildType(logical)))
	case db.TypeTimestampS, db.TypeTimestampMS:
		return schema.Type{Kind: schema.Timestamp, Unit: schema.Micro}
	case db.TypeVariant:
		return schema.Type{Kind: schema.JSON}
	case db.TypeSQLNull:
		return schema.Type{Kind: schema.Int32}
	}
	return schema.Type{Kind: schema.String}
}

// sameLayout reports whether the values of one type can be read as those of another.
func sameLayout(a, b *schema.Type) bool {
	same := a.Kind == b.Kind && a.Precision == b.Precision && a.Scale == b.Scale && a.Unit == b.Unit && (a.Zone == b.Zone || a.Unit == schema.Nano) && len(a.Fields) == len(b.Fields)
	for i := 0; same && i < len(a.Fields); i++ {
		same = sameLayout(&a.Fields[i].Type, &b.Fields[i].Type)
	}
	return same
}

// exactInstant is an alias of TIMESTAMP_NS. DuckDB has no zoned type with nanoseconds. A query sees such a column as an
// exactInstant, in UTC, if TimeZone is UTC and the query only compares, sorts, groups or copies the column. Any other
// query sees TIMESTAMPTZ, cut to microseconds. Nanoseconds in a duration or in a nested zoned timestamp are always cut.
const exactInstant = "TIMESTAMPTZ_NS"

// registerExactInstant makes the alias known, as DuckDB looks it up to sort such a column.
func (e *engine) registerExactInstant() error {
	t := db.CreateLogicalType(db.TypeTimestampNS)
	defer db.DestroyLogicalType(&t)
	if db.LogicalTypeSetAlias(t, exactInstant); db.RegisterLogicalType(e.connection, t, db.CreateTypeInfo{}) != db.StateSuccess {
		return errors.New("DuckDB does not take the type " + exactInstant)
	}
	return nil
}

func isFineInstant(t *schema.Type) bool { return t.Unit == schema.Nano && t.Zone != "" }

// shown returns the type in which a column is handed to DuckDB. For an exactInstant, that is a timestamp of nanoseconds with no zone.
func shown(t *schema.Type, isExact bool) *schema.Type {
	if isExact && isFineInstant(t) {
		return &schema.Type{Kind: schema.Timestamp, Unit: schema.Nano}
	}
	return t
}

func (e *engine) CutNanoseconds() { e.cutsAlways = true }

// mayBeExact reports whether some table has a column that could be an exactInstant, and the session's time zone is UTC.
func (e *engine) mayBeExact(ctx context.Context) (bool, error) {
	if e.cutsAlways || !slices.ContainsFunc(e.tables, func(s *Table) bool {
		return slices.ContainsFunc(s.Layout.Schema.Fields, func(f schema.Field) bool { return isFineInstant(&f.Type) })
	}) {
		return false, nil
	}
	var isUTC bool
	err := e.evaluateText(ctx, "current_setting('TimeZone')", func(zone []byte) { isUTC = string(zone) == "UTC" })
	return isUTC, err
}
