package versions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"lakefs-mount/schema"
)

type point struct {
	X     *int32
	Label string `lakefs:"name"`
}

type audit struct{ By string }

// everything has a field for each column type.
type everything struct {
	audit
	ID       int
	Ignored  chan int `lakefs:"-"`
	Bool     bool
	I8       int8
	I16      int16
	I32      *int32
	U8       uint8
	U16      uint16
	U32      uint32
	U64      uint64
	F16      float32 `lakefs:",float16"`
	F32      float32
	F64      *float64
	Cents    json.Number `lakefs:"price,decimal(9,2) not null"`
	Wide     *big.Int    `lakefs:",decimal(38,0)"`
	Text     string
	Address  netip.Addr
	JSON     json.RawMessage
	Bytes    []byte
	Digest   [4]byte
	UUID     uuid.UUID
	Day      time.Time `lakefs:",date"`
	Wall     time.Time `lakefs:",timestamp(ms)"`
	At       time.Time
	Clock    time.Duration `lakefs:",time(ms)"`
	Coarse   time.Duration `lakefs:",duration(s)"`
	Elapsed  time.Duration
	Lists    [][]*string
	Point    *point
	Points   []point
	Counts   map[string]int64
	ByNumber map[int16][]point
	Ordered  []struct{ Key, Value []byte } `lakefs:",map<binary, binary>"`
}

const everythingSchema = "By string, ID int64, Bool bool, I8 int8, I16 int16, I32 int32, U8 uint8, U16 uint16, U32 uint32, U64 uint64, " +
	"F16 float16, F32 float32, F64 float64, price decimal(9,2) not null, Wide decimal(38,0), Text string, Address string, JSON json, " +
	"Bytes binary, Digest binary(4), UUID uuid, Day date, Wall timestamp(ms), At timestamp(ns, UTC), Clock time(ms), Coarse duration(s), " +
	"Elapsed duration(ns), Lists list<list<string>>, Point struct<X int32, name string>, Points list<struct<X int32, name string>>, " +
	"Counts map<string, int64>, ByNumber map<int16, list<struct<X int32, name string>>>, Ordered map<binary, binary>"

func orNil[T any](r *rand.Rand, value T) *T {
	if r.IntN(4) == 0 {
		return nil
	}
	return &value
}

// some returns a nil, empty or short slice.
func some[T any](r *rand.Rand, next func() T) (values []T) {
	if r.IntN(5) > 0 {
		values = make([]T, r.IntN(4))
	}
	for i := range values {
		values[i] = next()
	}
	return values
}

func randomEverything(r *rand.Rand, id int) everything {
	bits := func() uint64 {
		return []uint64{0, math.MaxUint64, 1 << 63, 1<<63 - 1, r.Uint64(), r.Uint64()}[r.IntN(6)]
	}
	text := func() string { return []string{"", "007", "null", "=A1", "ü\x00\n\"", " a "}[r.IntN(6)] }
	octet := func() byte { return byte(bits()) }
	newPoint := func() point { return point{orNil(r, int32(bits())), text()} }
	e := everything{
		audit: audit{text()}, ID: id, Bool: r.IntN(2) == 0, I8: int8(bits()), I16: int16(bits()), I32: orNil(r, int32(bits())),
		U8: octet(), U16: uint16(bits()), U32: uint32(bits()), U64: bits(),
		F16: float32(r.IntN(2048)) / -8, F32: r.Float32(), F64: orNil(r, []float64{r.NormFloat64(), math.Inf(-1), math.SmallestNonzeroFloat64}[r.IntN(3)]),
		Cents: json.Number(fmt.Sprintf("%d.%02d", r.IntN(2e6)-1e6, r.IntN(100))), Wide: new(big.Int).Lsh(big.NewInt(r.Int64()-1<<62), 60),
		Text: text(), Address: netip.AddrFrom4([4]byte{10, octet(), 0, 1}), JSON: []json.RawMessage{nil, []byte("null"), []byte(`{"a":[1.50]}`)}[r.IntN(3)],
		Bytes: some(r, octet), Digest: [4]byte{octet(), 3: octet()}, UUID: uuid.UUID{octet(), 15: octet()},
		Day: time.Date(r.IntN(9000)+1, 3, r.IntN(99), 0, 0, 0, 0, time.UTC), Wall: time.UnixMilli(r.Int64N(1e14) - 5e13).UTC(), At: time.Unix(0, int64(bits())).UTC(),
		Clock: time.Duration(r.IntN(86400e3)) * time.Millisecond, Coarse: time.Duration(int32(bits())) * time.Second, Elapsed: time.Duration(bits()),
		Lists: some(r, func() []*string { return some(r, func() *string { return orNil(r, text()) }) }),
		Point: orNil(r, newPoint()), Points: some(r, newPoint),
		Ordered: some(r, func() struct{ Key, Value []byte } {
			return struct{ Key, Value []byte }{[]byte{octet()}, some(r, octet)}
		}),
	}
	if r.IntN(4) > 0 {
		e.Counts, e.ByNumber = map[string]int64{}, map[int16][]point{}
		for range r.IntN(4) {
			e.Counts[text()], e.ByNumber[int16(bits())] = int64(bits()), some(r, newPoint)
		}
	}
	return e
}

func scanAll[Row any](t testing.TB, lake *Lake, path string, options ScanOptions) (rows []Row, _ error) {
	for row, err := range Scan[Row](t.Context(), must(lake.Rows(t.Context(), path)), options) {
		if err != nil {
			return rows, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func valuesOf[Row any](rows ...Row) []Input { return []Input{Values(rows)} }

// oneByOne makes an input of each row, so that row groups can be small.
func oneByOne[Row any](rows ...Row) (inputs []Input) {
	for _, row := range rows {
		inputs = append(inputs, Values([]Row{row}))
	}
	return inputs
}

func TestGoValuesComeBackUnchanged(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		ctx, lake, r := t.Context(), newLake(t), rand.New(rand.NewPCG(seed, 0))
		rows := make([]everything, 150)
		for id := range rows {
			rows[id] = randomEverything(r, id)
		}
		must(lake.Create(ctx, "t", valuesOf(rows...), CreateOptions{}))
		stored := must(lake.Rows(ctx, "t"))
		if got := stored.Schema().String(); got != everythingSchema {
			t.Fatalf("the schema is\n%s", got)
		}
		for i, got := range must(scanAll[everything](t, lake, "t", ScanOptions{})) {
			if !reflect.DeepEqual(got, rows[i]) {
				t.Fatalf("seed %d: wrote\n%+v\nand read\n%+v", seed, rows[i], got)
			}
		}

		// Maps hold every type too, so a copy through them has the same rows.
		must(lake.Create(ctx, "copy", []Input{Stream(Scan[map[string]any](ctx, stored, ScanOptions{}))}, CreateOptions{Schema: must(schema.Parse(everythingSchema))}))
		if got, want := readRows(t, lake, "copy"), readRows(t, lake, "t"); len(got) != len(rows) || !slices.Equal(got, want) {
			t.Fatalf("seed %d: a copy through maps has\n%s\ninstead of\n%s", seed, got, want)
		}
	}
}

// A round trip cannot see a mistake that both directions share.
func TestGoValuesMeanWhatTheirTextDoes(t *testing.T) {
	t.Parallel()
	const line = `{"d":-1.50,"day":"1969-12-31","at":"2026-03-01T11:30:00.000001Z","clock":"12:30:00.5","took":"90s",` +
		`"id":"123e4567-e89b-12d3-a456-426614174000","raw":"\\x00ff","j":{"a":1},"m":{"1":true},"s":{"l":[1,null]},"none":null}`
	ctx, lake := t.Context(), newLake(t)
	table := newTable(t, lake, "d decimal(20,2), day date, at timestamp(us, Europe/Berlin), clock time(ms), took duration(s), "+
		"id uuid, raw binary, j json, m map<int8, bool>, s struct<l list<uint8>>, none string")
	want := map[string]any{
		"d": json.Number("-1.50"), "day": time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC), "at": time.Date(2026, 3, 1, 11, 30, 0, 1000, time.UTC),
		"clock": 12*time.Hour + 30*time.Minute + 500*time.Millisecond, "took": 90 * time.Second, "id": uuid.MustParse("123e4567-e89b-12d3-a456-426614174000"),
		"raw": []byte{0, 255}, "j": json.RawMessage(`{"a":1}`), "m": map[any]any{int8(1): true}, "s": map[string]any{"l": []any{uint8(1), nil}}, "none": nil,
	}
	must(table.Append(ctx, append(jsonInputs(line), Values([]map[string]any{want})), WriteOptions{}))
	if got := readRows(t, lake, "t"); !slices.Equal(got, []string{line, line}) {
		t.Errorf("the rows are %s", got)
	}
	if got := must(scanAll[map[string]any](t, lake, "t", ScanOptions{})); !reflect.DeepEqual(got, []map[string]any{want, want}) {
		t.Errorf("the maps are %#v", got)
	}
	type texts struct{ D, ID, Took string }
	if got := must(scanAll[*texts](t, lake, "t", ScanOptions{}))[0]; *got != (texts{"-1.50", "123e4567-e89b-12d3-a456-426614174000", "90s"}) {
		t.Errorf("the texts are %v", got)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, and want an error with %q", err, part)
		}
	}
}

func scanError[Row any](t *testing.T, lake *Lake, options ScanOptions) error {
	_, err := scanAll[Row](t, lake, "t", options)
	return err
}

// hashtag is a string whose text differs from its value.
type hashtag string

func (h hashtag) MarshalText() ([]byte, error) { return []byte("#" + h), nil }

func (h *hashtag) UnmarshalText(text []byte) error {
	*h = hashtag(text[1:])
	return nil
}

func TestEmbeddingAndTextMethodsLoseNoField(t *testing.T) {
	t.Parallel()
	type Event struct { // it inherits MarshalText, which knows nothing of Name
		time.Time
		Name string
	}
	type Owner struct{ By *string }
	type row struct {
		*Owner
		Event Event
		Tag   hashtag
	}
	ctx, lake, event := t.Context(), newLake(t), Event{time.Unix(1, 0).UTC(), "start"}
	must(lake.Create(ctx, "t", valuesOf(row{&Owner{new("ada")}, event, "a"}, row{nil, event, "b"}), CreateOptions{}))
	const rest = `"Event":{"Time":"1970-01-01T00:00:01Z","Name":"start"},"Tag":`
	if got := readRows(t, lake, "t"); !slices.Equal(got, []string{`{"By":"ada",` + rest + `"#a"}`, `{"By":null,` + rest + `"#b"}`}) {
		t.Errorf("the table has %s", got)
	}
	want := []row{{&Owner{new("ada")}, event, "a"}, {&Owner{}, event, "b"}}
	if got := must(scanAll[row](t, lake, "t", ScanOptions{})); !reflect.DeepEqual(got, want) {
		t.Errorf("a scan gives %+v", got)
	}

	type hidden struct{ *audit }
	must(lake.Create(ctx, "hidden", valuesOf(hidden{&audit{"ada"}}), CreateOptions{}))
	if got := readRows(t, lake, "hidden"); !slices.Equal(got, []string{`{"By":"ada"}`}) {
		t.Errorf("the table has %s", got)
	}
	wantError(t, scanError[hidden](t, lake, ScanOptions{}), "embed the struct itself")
	type Loop struct{ *Loop }
	_, err := lake.Create(ctx, "loop", valuesOf(Loop{}), CreateOptions{})
	wantError(t, err, "nested more than")
	_, err = lake.Create(ctx, "unset", valuesOf(Event{}), CreateOptions{})
	wantError(t, err, "out of range", "*time.Time")
}

func TestScanRefusesWhatDoesNotFit(t *testing.T) {
	t.Parallel()
	lake := newLake(t)
	table := newTable(t, lake, "n int64, f float64, text string, long duration(s), s struct<a int64, b list<int64>>, m map<string, int64>, j json")
	must(table.Append(t.Context(), jsonInputs(`{"n":9007199254740993,"f":0.1,"long":"9999999999999s","s":{"a":-1,"b":[300]}}`), WriteOptions{}))
	must(table.Append(t.Context(), valuesOf(map[string]any{"m": []map[string]any{{"key": "a", "value": 1}, {"key": "a", "value": 2}}}), WriteOptions{}))
	var all ScanOptions
	wantError(t, scanError[struct{ N *int32 }](t, lake, all), `column "n"`, "9007199254740993", "out of range")
	wantError(t, scanError[struct{ N *float64 }](t, lake, all), `column "n"`, "digits would be lost")
	wantError(t, scanError[struct{ F *float32 }](t, lake, all), `column "f"`, "digits would be lost")
	wantError(t, scanError[struct{ F *int }](t, lake, all), `column "f"`, "digits would be lost")
	wantError(t, scanError[struct{ Text string }](t, lake, all), `column "text" has a null`, "use *string")
	wantError(t, scanError[struct{ Text *int }](t, lake, all), `column "text" is string`, "int")
	wantError(t, scanError[struct{ Long *time.Duration }](t, lake, all), `column "long"`, "out of range")
	wantError(t, scanError[struct{ S *struct{ A uint64 } }](t, lake, all), `column "s.a"`, "out of range")
	wantError(t, scanError[struct{ S *struct{ B []int8 } }](t, lake, all), `column "s.b.element"`, "out of range")
	wantError(t, scanError[struct{ S *struct{ C int } }](t, lake, all), `column "s" has no field "C"`)
	wantError(t, scanError[struct{ M map[string]int }](t, lake, all), `column "m" has a key that is repeated`)
	wantError(t, scanError[struct{ Other int }](t, lake, all), `no column "Other"`)
	wantError(t, scanError[struct{ N *int }](t, lake, ScanOptions{Columns: []string{"n", "f"}}), `no field for column "f"`)
	wantError(t, scanError[int](t, lake, all), "a row must be a struct")
	for want, filter := range map[string]Filter{
		`no column "x"`: IsNull("x"), "use IsNull": Eq("n", nil), "Go type string": Eq("n", "1"), "does not compare": Eq("j", "1"), `column "s"`: Gt("s", 1),
	} {
		wantError(t, scanError[map[string]any](t, lake, ScanOptions{Where: And(filter)}), want)
	}
	// A row that fails the filter need not fit.
	if err := scanError[struct{ N int64 }](t, lake, ScanOptions{Where: Not(IsNull("s"))}); err != nil {
		t.Error(err)
	}
}

func TestWriteRefusesWhatDoesNotFit(t *testing.T) {
	t.Parallel()
	ctx, lake := t.Context(), newLake(t)
	table := newTable(t, lake, "id int8 not null, d decimal(4,2), at timestamp(us, UTC), wall timestamp, day date, clock time, text string, j json, f float32, l list<int8>")
	berlin, cyclic := time.FixedZone("CET", 3600), map[string]any{}
	cyclic["x"] = cyclic
	for _, c := range []struct {
		column string
		value  any
		want   string
	}{
		{"id", 128, "out of range"}, {"id", 1.5, "digits would be lost"}, {"id", nil, "not null"}, {"id", "1", `"id" is`},
		{"d", json.Number("1.005"), "digits would be lost"}, {"f", 0.1, "digits would be lost"}, {"at", time.Unix(0, 1), "digits would be lost, unless"},
		{"wall", time.Unix(0, 0).In(berlin), "zone would be lost"}, {"day", time.Unix(-1, 0).UTC(), "digits would be lost"},
		{"clock", 24 * time.Hour, "out of range"}, {"text", "\xff", "UTF-8"}, {"j", json.RawMessage("{"), "JSON"}, {"l", []int{1, 200}, "out of range"},
		{"text", make(chan int), "chan int"}, {"other", 1, "no column"}, {"ID", 2, "two keys"},
	} {
		row := map[string]any{"id": 1}
		row[c.column] = c.value
		_, err := table.Append(ctx, valuesOf(map[string]any{"id": 0}, row), WriteOptions{})
		wantError(t, err, strings.ToLower(c.column), c.want)
	}
	_, err := table.Append(ctx, valuesOf(struct{ ID int }{1}, struct{ ID int }{300}), WriteOptions{})
	wantError(t, err, `row 2, column "id"`, "out of range")
	_, err = table.Append(ctx, valuesOf(cyclic), WriteOptions{})
	wantError(t, err, "nested more than")
	_, err = table.Append(ctx, valuesOf(1), WriteOptions{})
	wantError(t, err, "a row must be a struct")
	_, err = table.Append(ctx, valuesOf[*point](nil), WriteOptions{})
	wantError(t, err, "row 1: it is nil")
	_, err = table.Overwrite(ctx, valuesOf(struct{ ID int }{1}), OverwriteOptions{})
	wantError(t, err, `lacks the column "d"`)
	_, err = table.Append(ctx, []Input{Stream(func(yield func(struct{ ID int }, error) bool) {
		_ = yield(struct{ ID int }{1}, nil) && yield(struct{ ID int }{}, io.ErrUnexpectedEOF)
	})}, WriteOptions{})
	if info := must(table.Info(ctx)); !errors.Is(err, io.ErrUnexpectedEOF) || info.Version != 0 {
		t.Errorf("a failed iterator gives %v, and the table is at v%d", err, info.Version)
	}
}

func TestGoValuesInEveryWrite(t *testing.T) {
	t.Parallel()
	type person struct {
		ID   int     `lakefs:"id"`
		Name *string `lakefs:"name"`
		Age  int     `lakefs:"age"`
	}
	type object = map[string]any
	ctx, lake := t.Context(), newLake(t)
	must(lake.Create(ctx, "t", valuesOf[person](), CreateOptions{Key: []string{"id"}}))
	table := must(lake.Table(ctx, "t"))
	expect := func(want ...string) {
		t.Helper()
		if got := sorted(readRows(t, lake, "t")); !slices.Equal(got, want) {
			t.Fatalf("the rows are %s", got)
		}
	}
	must(table.Append(ctx, valuesOf(person{1, new("Ada"), 36}, person{2, new("Bo"), 2}, person{3, new("Cy"), 3}), WriteOptions{}))
	must(table.Upsert(ctx, valuesOf(struct{ ID, Age int }{1, 37}), UpsertOptions{}))
	must(table.Upsert(ctx, valuesOf(object{"id": 2, "age": 20}, object{"id": 3, "name": nil}, object{"id": 4, "name": "Di"}, object{"id": 2, "name": "Bob"}), UpsertOptions{}))
	expect(`{"id":1,"name":"Ada","age":37}`, `{"id":2,"name":"Bob","age":20}`, `{"id":3,"name":null,"age":3}`, `{"id":4,"name":"Di","age":null}`)

	must(table.DeleteKeys(ctx, valuesOf(struct{ ID int }{3}), DeleteOptions{}))
	must(table.PurgeKeys(ctx, valuesOf(object{"id": 4}), WriteOptions{}))
	must(table.Upsert(ctx, valuesOf(object{"id": 2, "op": "D"}, object{"id": 1, "op": "U", "pet": object{"legs": 4}}), UpsertOptions{WriteOptions{MergeSchema: true}, "op", nil}))
	expect(`{"id":1,"name":"Ada","age":37,"pet":{"legs":4}}`)

	if dry := must(table.Upsert(ctx, valuesOf(object{"id": 1, "age": 1}), UpsertOptions{WriteOptions: WriteOptions{DryRun: true}})); string(dry.Preview.Rows[0]) != `{"id":1,"age":1}` {
		t.Errorf("the preview is %s", dry.Preview.Rows)
	}
	must(table.Overwrite(ctx, valuesOf(object{"id": 5, "pet": object{}}, object{"id": 6, "name": "F", "age": 6.0}), OverwriteOptions{}))
	expect(`{"id":5,"name":null,"age":null,"pet":{"legs":null}}`, `{"id":6,"name":"F","age":6,"pet":null}`)
	if result := must(table.Append(ctx, valuesOf[object](), WriteOptions{})); result.Inserted != 0 {
		t.Errorf("no rows give %+v", result)
	}
}

func TestCreateInfersColumnsFromMaps(t *testing.T) {
	t.Parallel()
	type object = map[string]any
	lake := newLake(t)
	must(lake.Create(t.Context(), "t", valuesOf(
		object{"b": 1, "late": nil, "l": []any{}, "never": nil},
		object{"b": 2, "late": true, "l": []any{nil, object{"x": 1.5}}},
		object{"a": "new", "l": []any{object{"y": "z"}}},
	), CreateOptions{}))
	want := []string{
		`{"b":1,"l":[],"late":null,"never":null,"a":null}`,
		`{"b":2,"l":[null,{"x":1.5,"y":null}],"late":true,"never":null,"a":null}`,
		`{"b":null,"l":[{"x":null,"y":"z"}],"late":null,"never":null,"a":"new"}`,
	}
	if got := readRows(t, lake, "t"); !slices.Equal(got, want) {
		t.Errorf("the rows are %s", got)
	}
	// An untyped column takes the type of its first values.
	must(must(lake.Table(t.Context(), "t")).Append(t.Context(), valuesOf(object{"never": int16(7)}), WriteOptions{}))
	if got := must(lake.Rows(t.Context(), "t")).Schema().Fields[3].String(); got != "never int16" {
		t.Errorf("the column is %s", got)
	}
}

// A change of schema during a write makes the write stage its rows again.
func TestStreamRunsOnceWhenTheWriteStagesTwice(t *testing.T) {
	t.Parallel()
	const count = 20_000 // several batches
	ctx, lake, runs := t.Context(), newLake(t), 0
	table := newTable(t, lake, "n int32")
	rows := func(yield func(map[string]any, error) bool) {
		runs++
		must(table.Alter(ctx, []Alteration{must(ParseAlteration(AlterDrop, "gone")), must(ParseAlteration(AlterAdd, "gone int64"))}, WriteOptions{}))
		reused := map[string]any{}
		for n := 0; n < count; n++ {
			if reused["n"], reused["gone"] = n, n; !yield(reused, nil) {
				return
			}
		}
	}
	must(table.Alter(ctx, []Alteration{must(ParseAlteration(AlterAdd, "gone int32"))}, WriteOptions{}))
	must(table.Append(ctx, []Input{Stream(rows)}, WriteOptions{}))
	got := must(scanAll[struct{ N, Gone int }](t, lake, "t", ScanOptions{}))
	for n, row := range got {
		if row.N != n || row.Gone != n {
			t.Fatalf("row %d is %v", n, row)
		}
	}
	if runs != 1 || len(got) != count {
		t.Errorf("%d runs gave %d rows", runs, len(got))
	}
}

type measurement struct {
	ID    int
	Part  *int
	N     *int8
	F     *float64
	Text  *string
	Price *json.Number `lakefs:",decimal(20,1)"`
	At    *time.Time   `lakefs:",timestamp(ms, UTC)"`
}

// truth is SQL's logic: false, unknown and true.
type truth int

func truthOf(is bool) truth { return map[bool]truth{false: -1, true: 1}[is] }

// randomFilter returns a filter, and a model of it in which every column is a float64.
func randomFilter(r *rand.Rand, depth int) (Filter, func(map[string]*float64) truth) {
	if choice := r.IntN(5); depth > 0 && choice < 3 {
		a, x := randomFilter(r, depth-1)
		b, y := randomFilter(r, depth-1)
		return []Filter{And(a, b), Or(a, b), Not(a)}[choice], func(row map[string]*float64) truth {
			return []truth{min(x(row), y(row)), max(x(row), y(row)), -x(row)}[choice]
		}
	}
	column := []string{"id", "part", "n", "f", "text", "price", "at"}[r.IntN(7)]
	pick := func() (float64, any) {
		n := []float64{float64(r.IntN(44)-8) / 4, float64(r.IntN(8)), -1000, 1000}[r.IntN(4)]
		switch column {
		case "text":
			n = float64(r.IntN(10))
			return n, fmt.Sprint(n)
		case "at":
			return n, time.UnixMicro(int64(n * 1000))
		}
		return n, n
	}
	n, value := pick()
	other, otherValue := pick()
	op := r.IntN(8)
	filter := []Filter{Eq(column, value), Ne(column, value), Lt(column, value), Le(column, value), Gt(column, value), Ge(column, value), In(column, value, otherValue), IsNull(column)}[op]
	return filter, func(row map[string]*float64) truth {
		if v := row[column]; op == 7 {
			return truthOf(v == nil)
		} else if v != nil {
			return truthOf([]bool{*v == n, *v != n, *v < n, *v <= n, !(*v <= n), !(*v < n), *v == n || *v == other}[op]) // NaN is greatest
		}
		return 0
	}
}

func TestFiltersMatchAModel(t *testing.T) {
	t.Parallel()
	ctx, lake, r := t.Context(), newLake(t), rand.New(rand.NewPCG(1, 0))
	lake.engine().Sizes.GroupRows = 3
	var rows []measurement
	var model []map[string]*float64
	for id := range 60 {
		m := map[string]*float64{"id": new(float64(id))}
		pick := func(column string) *int {
			n := orNil(r, id/8+r.IntN(2))
			if n != nil {
				m[column] = new(float64(*n))
			}
			return n
		}
		row := measurement{ID: id, Part: pick("part")}
		if n := pick("n"); n != nil {
			row.N = new(int8(*n))
		}
		if pick("f") != nil {
			if row.F = m["f"]; r.IntN(5) == 0 {
				*row.F = math.NaN()
			}
		}
		if n := pick("text"); n != nil {
			row.Text = new(fmt.Sprint(*n))
		}
		if n := pick("price"); n != nil {
			row.Price = new(json.Number(fmt.Sprint(*n)))
		}
		if n := pick("at"); n != nil {
			row.At = new(time.UnixMilli(int64(*n)))
		}
		rows, model = append(rows, row), append(model, m)
	}
	must(lake.Create(ctx, "t", oneByOne(rows...), CreateOptions{PartitionBy: []string{"part"}, Key: []string{"id"}}))
	must(must(lake.Table(ctx, "t")).DeleteKeys(ctx, valuesOf(struct{ ID int }{7}), DeleteOptions{}))
	delta := t.TempDir()
	must(lake.ExportDelta(ctx, "t", delta, ExportOptions{}))
	must(lake.Attach(ctx, "delta", delta, AttachOptions{}))
	for i := range inFullOrShort(300, 60) {
		filter, holds := randomFilter(r, 2)
		path := []string{"t", "t/incremental/..1", "delta"}[i%3]
		var got, want []int
		for id, row := range model {
			if id != 7 && holds(row) == 1 {
				want = append(want, id)
			}
		}
		for _, row := range must(scanAll[struct{ ID int }](t, lake, path, ScanOptions{Where: filter})) {
			got = append(got, row.ID)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("filter %d on %s, %+v, passes %v instead of %v", i, path, filter, got, want)
		}
	}
	changes := must(scanAll[map[string]any](t, lake, "t/changes/0..", ScanOptions{Columns: []string{"id", "_commit_version"}, Where: Eq("_change_type", "delete")}))
	if want := []map[string]any{{"ID": int64(7), "_commit_version": int64(1)}}; !reflect.DeepEqual(changes, want) {
		t.Errorf("the deletes are %v", changes)
	}
	type commit struct {
		Version int `lakefs:"_commit_version"`
	}
	counts := map[int]int{}
	for _, c := range must(scanAll[commit](t, lake, "t/changes/..1", ScanOptions{})) {
		counts[c.Version]++
	}
	if !maps.Equal(counts, map[int]int{0: 60, 1: 1}) {
		t.Errorf("a scan of a commit column alone counts %v", counts)
	}
}

// Damage is found only where a scan reads, which shows what it skips.
func TestScanReadsOnlyWhatItNeeds(t *testing.T) {
	t.Parallel()
	type row struct {
		ID, Part int
		Text     string
	}
	ctx, lake := t.Context(), newLake(t)
	lake.engine().Sizes.GroupRows = 2
	must(lake.Create(ctx, "t", oneByOne(row{1, 0, "a"}, row{2, 0, "b"}, row{3, 0, "c"}, row{4, 0, "damaged"}, row{5, 1, "missing"}), CreateOptions{PartitionBy: []string{"part"}}))
	for _, name := range must(filepath.Glob(filepath.Join(lake.Dir(), "_data", "*", "*.parquet"))) {
		data := must(os.ReadFile(name))
		err := os.Remove(name)
		if !bytes.Contains(data, []byte("missing")) {
			err = os.WriteFile(name, bytes.Replace(data, []byte("damaged"), []byte("DAMAGED"), 1), 0o666)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		options ScanOptions
		rows    int // or -1 for damage
	}{
		{ScanOptions{Columns: []string{"id"}}, -1},
		{ScanOptions{Where: Eq("part", 0)}, -1},
		{ScanOptions{Where: Eq("part", 0), Columns: []string{"id"}}, 4},
		{ScanOptions{Where: And(Not(In("part", 1, 2)), Lt("id", 2.5))}, 2},
	} {
		got, err := scanAll[row](t, lake, "t", c.options)
		if errors.Is(err, ErrDamaged) != (c.rows < 0) || c.rows >= 0 && len(got) != c.rows {
			t.Errorf("%+v gives %v, %v", c.options, got, err)
		}
	}
}

type event struct {
	ID     int64
	Name   string
	Amount float64
	At     time.Time
}

func BenchmarkGoValues(b *testing.B) {
	rows := make([]event, 200_000)
	for i := range rows {
		rows[i] = event{int64(i), fmt.Sprint("name ", i%1000), float64(i) / 4, time.Unix(int64(i), 0)}
	}
	ctx, lake := b.Context(), must(OpenOrNew(b.TempDir()))
	must(lake.Create(ctx, "t", valuesOf(rows...), CreateOptions{}))
	table := must(lake.Table(ctx, "t"))
	for name, run := range map[string]func(){
		"append structs": func() { must(table.Append(ctx, valuesOf(rows...), WriteOptions{})) },
		"scan structs":   func() { must(scanAll[event](b, lake, "t/v0", ScanOptions{})) },
		"scan maps":      func() { must(scanAll[map[string]any](b, lake, "t/v0", ScanOptions{})) },
		"scan filtered":  func() { must(scanAll[event](b, lake, "t/v0", ScanOptions{Where: Eq("name", "name 7")})) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
			b.ReportMetric(float64(b.N*len(rows))/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
