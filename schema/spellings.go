package schema

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode"
)

var spellings = func() map[string]Type {
	byName := map[string]Type{}
	add := func(t Type, names string) {
		for name := range strings.FieldsSeq(names) {
			byName[name] = t
		}
	}
	add(Type{Kind: Bool}, "bool boolean")
	add(Type{Kind: Int8}, "int8 tinyint byte")
	add(Type{Kind: Int16}, "int16 smallint short")
	add(Type{Kind: Int32}, "int32 int integer")
	add(Type{Kind: Int64}, "int64 bigint long")
	add(Type{Kind: Uint8}, "uint8 utinyint")
	add(Type{Kind: Uint16}, "uint16 usmallint")
	add(Type{Kind: Uint32}, "uint32 uinteger")
	add(Type{Kind: Uint64}, "uint64 ubigint")
	add(Type{Kind: Float16}, "float16 halffloat")
	add(Type{Kind: Float32}, "float32 float real float4")
	add(Type{Kind: Float64}, "float64 double float8")
	add(Type{Kind: Decimal}, "decimal numeric decimal128")
	add(Type{Kind: String}, "string text varchar char character utf8")
	add(Type{Kind: JSON}, "json jsonb variant")
	add(Type{Kind: Binary}, "binary blob bytea bytes varbinary")
	add(Type{Kind: UUID}, "uuid")
	add(Type{Kind: Date}, "date")
	add(Type{Kind: Time, Unit: Micro}, "time")
	add(Type{Kind: Timestamp, Unit: Milli}, "timestamp_ms")
	add(Type{Kind: Timestamp, Unit: Micro}, "timestamp timestamp_us timestamp_ntz datetime")
	add(Type{Kind: Timestamp, Unit: Nano}, "timestamp_ns")
	add(Type{Kind: Timestamp, Unit: Micro, Zone: "UTC"}, "timestamptz")
	add(Type{Kind: Duration, Unit: Micro}, "duration interval")
	return byName
}()

// scalar reads the rest of a type that is not nested, whose first word is given.
func (p *parser) scalar(word string) (Type, error) {
	t, known := spellings[word]
	if !known {
		return t, fmt.Errorf("unknown type %q; the types are bool, int8 to int64, uint8 to uint64, float32, float64, "+
			"decimal(p,s), string, json, binary, uuid, date, time, timestamp, duration, list<T>, map<K, V> and struct<name T, ...>", word)
	}
	switch word {
	case "double":
		p.keywords("precision")
	case "character":
		p.keywords("varying")
	}
	args, err := p.arguments()
	switch {
	case err != nil:
	case t.Kind == Decimal:
		err = setDigits(&t, args)
	case t.Unit != 0:
		err = p.setUnitAndZone(&t, args)
	case len(args) == 1 && (t.Kind == String || t.Kind == Binary):
		length, lengthErr := strconv.ParseUint(args[0], 10, 24)
		if lengthErr != nil || length == 0 {
			err = fmt.Errorf("%q is not a length", args[0])
		} else if word == "binary" {
			t.Length = int(length)
		}
	case args != nil:
		err = fmt.Errorf("%s does not take (%s)", word, strings.Join(args, ", "))
	}
	return t, err
}

func setDigits(t *Type, args []string) error {
	if len(args) == 1 {
		args = append(args, "0")
	}
	if len(args) == 2 {
		var precisionErr, scaleErr error
		t.Precision, precisionErr = strconv.Atoi(args[0])
		t.Scale, scaleErr = strconv.Atoi(args[1])
		if errors.Join(precisionErr, scaleErr) == nil &&
			t.Precision >= 1 && t.Precision <= MaxPrecision && t.Scale >= 0 && t.Scale <= t.Precision {
			return nil
		}
	}
	return fmt.Errorf("a decimal needs 1 to %d digits and a scale no greater than that, as in decimal(10,2)", MaxPrecision)
}

var unitSpellings = map[string]Unit{
	"s": Second, "ms": Milli, "us": Micro, "ns": Nano,
	"0": Milli, "1": Milli, "2": Milli, "3": Milli, "4": Micro, "5": Micro, "6": Micro, "7": Nano, "8": Nano, "9": Nano,
}

func (p *parser) setUnitAndZone(t *Type, args []string) error {
	if len(args) > 0 {
		t.Unit = unitSpellings[strings.ToLower(args[0])]
		if t.Unit == 0 || t.Unit == Second && t.Kind != Duration {
			return fmt.Errorf("the unit of a %s is ms, us or ns, not %q", t.Kind, args[0])
		}
	}
	if len(args) == 2 && t.Kind == Timestamp {
		t.Zone = strings.Trim(strings.TrimPrefix(args[1], "tz="), `'"`)
		if !p.anyZone && !isZone(t.Zone) {
			return fmt.Errorf("unknown time zone %q; use UTC, a name like Europe/Berlin or whole hours like +01:00", t.Zone)
		}
	} else if len(args) > 1 {
		return fmt.Errorf("%s does not take (%s)", t.Kind, strings.Join(args, ", "))
	}
	if t.Kind == Timestamp && t.Zone == "" && p.keywords("with time zone") {
		t.Zone = "UTC"
	} else if t.Zone == "" {
		p.keywords("without time zone")
	}
	return nil
}

// isZone reports whether every reader accepts a zone. polars fails on an offset with minutes, and on an offset that no place
// has. The zone database also has files with lower-case names, which are not zones.
func isZone(zone string) bool {
	if at, err := time.Parse("-07:00", zone); err == nil {
		_, seconds := at.Zone()
		return seconds%3600 == 0 && seconds >= -12*3600 && seconds <= 14*3600
	}
	_, err := time.LoadLocation(zone)
	return err == nil && zone != "" && zone != "Local" && path.Clean(zone) == zone && unicode.IsUpper(rune(zone[0]))
}
