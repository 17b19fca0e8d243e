package versions

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lakefs-mount/schema"
)

// modelField is a number of some type, a "struct", or a "list" of structs.
type modelField struct {
	id         int
	name, kind string
	members    []modelField
}

// record has a value by field id: nil, the text of a scalar, a record or a []any.
type record map[int]any

// A tombstone has the version that made it, an int, as its deletedInField.
const deletedInField, keyField, orderField, partitionField = 0, 1, 2, 3

var scalarKinds = []string{"int16", "int32", "int64", "decimal(22,2)", "decimal(30,4)", "decimal(9,1)", "string", "float64"}

// spell returns the text that a number has once it is of some kind.
func spell(text, kind string) string {
	if kind == "string" {
		return text
	}
	return strconv.FormatFloat(must(strconv.ParseFloat(text, 64)), 'f', must(schema.Parse("n " + kind)).Fields[0].Type.Scale, 64)
}

func retyped(value any, to modelField) any {
	switch value := value.(type) {
	case []any:
		list := []any{}
		for _, element := range value {
			list = append(list, retyped(element, to))
		}
		return list
	case record:
		r := record{}
		for id, member := range value {
			if r[id] = retyped(member, to); id == to.id && member != nil {
				r[id] = spell(member.(string), to.kind)
			}
		}
		return r
	}
	return value
}

func (f modelField) json(value any) string {
	var texts []string
	switch value := value.(type) {
	case string:
		if f.kind == "string" {
			return strconv.Quote(value)
		}
		return value
	case []any:
		for _, element := range value {
			texts = append(texts, f.json(element))
		}
		return "[" + strings.Join(texts, ",") + "]"
	case record:
		for _, member := range f.members {
			texts = append(texts, fmt.Sprintf("%q:%s", member.name, member.json(value[member.id])))
		}
		return "{" + strings.Join(texts, ",") + "}"
	}
	return "null"
}

func (f modelField) clone() modelField {
	f.members = slices.Clone(f.members)
	for i := range f.members {
		f.members[i] = f.members[i].clone()
	}
	return f
}

// modelVersion is a table in plain maps, with what its commit did.
type modelVersion struct {
	table            modelField
	rows, tombstones map[string]record // by the text of the key
	written          map[string]int
	transactions     map[string]int // the version of each that is in effect, by its id
	retypes          []modelField
	changes          map[string][]record
	time             string
	isVacuumed       bool
}

// evolvingRun is random operations on a table and to its model.
type evolvingRun struct {
	*testing.T
	expiresTombstones bool
	rng               *rand.Rand
	table             *Table
	keyed             bool
	lastID            int // of fields, and of the rows of a table with no key
	versions          []*modelVersion
	tags              map[string]int
	listed            listings
}

func (r *evolvingRun) next() *modelVersion {
	v := r.versions[len(r.versions)-1]
	return &modelVersion{
		table: v.table.clone(), rows: maps.Clone(v.rows), tombstones: maps.Clone(v.tombstones), written: maps.Clone(v.written),
		changes: map[string][]record{}, transactions: maps.Clone(v.transactions),
	}
}

func (r *evolvingRun) finish(v *modelVersion, result Result, touches bool) {
	if v.time = result.Time.String(); touches {
		r.versions = append(r.versions, v)
	}
	got := []int64{result.Version, result.Inserted, result.Updated, result.Deleted}
	want := []int64{int64(len(r.versions) - 1), int64(len(v.changes["insert"])), int64(len(v.changes["update_preimage"])), int64(len(v.changes["delete"]))}
	if !slices.Equal(got, want) {
		r.Fatalf("the result is %+v; want version, inserted, updated and deleted %v", result, want)
	}
}

func (v *modelVersion) loses(a, b record) bool {
	x, _ := a[orderField].(string)
	y, _ := b[orderField].(string)
	if x == "" || y == "" || v.table.members[1].kind == "string" {
		return x < y
	}
	return must(strconv.ParseFloat(x, 64)) < must(strconv.ParseFloat(y, 64))
}

// retype reports whether the keys stay apart.
func (v *modelVersion) retype(to modelField) bool {
	rows, tombstones, written := map[string]record{}, map[string]record{}, map[string]int{}
	for key, row := range v.rows {
		row = retyped(row, to).(record)
		rows[row[keyField].(string)], written[row[keyField].(string)] = row, v.written[key]
	}
	for _, tombstone := range v.tombstones {
		tombstone = retyped(tombstone, to).(record)
		key := tombstone[keyField].(string)
		if other := tombstones[key]; rows[key] == nil && (v.loses(other, tombstone) || !v.loses(tombstone, other) && tombstone[deletedInField].(int) > other[deletedInField].(int)) {
			tombstones[key] = tombstone
		}
	}
	apart := len(rows) == len(v.rows)
	v.rows, v.tombstones, v.written, v.retypes = rows, tombstones, written, append(v.retypes, to)
	return apart
}

func (r *evolvingRun) freeName(parent *modelField) string {
	for { // from so few that they are reused
		if name := string(rune('a' + r.rng.IntN(len(parent.members)+2))); !slices.ContainsFunc(parent.members, func(f modelField) bool { return f.name == name }) {
			return name
		}
	}
}

func (r *evolvingRun) alter() {
	v, fits := r.next(), true
	var flags []string
	for touched := map[int]bool{}; len(flags) == 0 || r.rng.IntN(2) == 0; {
		parent, path := &v.table, ""
		f := &parent.members[r.rng.IntN(len(parent.members))]
		for len(f.members) > 0 && r.rng.IntN(6) > 0 {
			parent, path = f, path+f.name+"."
			f = &f.members[r.rng.IntN(len(f.members))]
		}
		kind := scalarKinds[r.rng.IntN(len(scalarKinds))]
		switch choice := r.rng.IntN(6); {
		case touched[f.id]: // so that no change is undone
			flags = append(flags, "set retain="+fmt.Sprint(len(r.versions), "d"))
		case choice == 0:
			name := r.freeName(parent)
			flags, f.name, touched[f.id] = append(flags, "rename "+path+f.name+"="+name), name, true
		case choice == 1 && f.id > partitionField && len(parent.members) > 1:
			flags = append(flags, "drop "+path+f.name)
			parent.members = slices.DeleteFunc(slices.Clone(parent.members), func(other modelField) bool { return other.id == f.id })
		case choice > 2 && f.members == nil && kind != f.kind && (kind != "float64" || f.id != keyField && f.id != partitionField):
			flags, f.kind, touched[f.id] = append(flags, "type "+path+f.name+"="+kind), kind, true
			fits = v.retype(*f) && fits
		default:
			r.lastID += 2
			added := modelField{id: r.lastID, name: r.freeName(parent), kind: kind}
			if r.rng.IntN(3) == 0 {
				added.kind, added.members, kind = "list", []modelField{{id: r.lastID - 1, name: "a", kind: kind}}, "list<struct<a "+kind+">>"
			}
			flags, parent.members, touched[added.id] = append(flags, "add "+path+added.name+" "+kind), append(parent.members, added), true
		}
	}
	r.Log("alter", flags)
	result, err := r.table.Alter(r.Context(), alterations(flags...), WriteOptions{})
	if fits != (err == nil) || !fits && !strings.Contains(err.Error(), "would become equal") {
		r.Fatalf("the alter gives %v", err)
	}
	if fits {
		r.finish(v, result, true)
	}
}

func (r *evolvingRun) randomValue(f modelField) any {
	switch {
	case r.rng.IntN(5) == 0:
		return nil
	case f.members == nil:
		return spell(fmt.Sprint(5*r.rng.IntN(4)-5), f.kind)
	case f.kind == "list":
		list := []any{}
		for f.kind = "struct"; r.rng.IntN(3) > 0; {
			list = append(list, r.randomValue(f))
		}
		return list
	}
	value := record{}
	for _, member := range f.members {
		value[member.id] = r.randomValue(member)
	}
	return value
}

// randomRows have different keys. Some are stored rows, or nearly.
func (r *evolvingRun) randomRows(v *modelVersion) map[string]record {
	rows := map[string]record{}
	for range 1 + r.rng.IntN(8) {
		r.lastID++
		number, row := r.lastID, record{}
		if r.keyed {
			number = 50*r.rng.IntN(12) - 200
		}
		key := spell(fmt.Sprint(number), v.table.members[0].kind)
		for _, f := range v.table.members {
			if row[f.id] = v.rows[key][f.id]; v.rows[key] == nil || r.rng.IntN(6) == 0 {
				row[f.id] = r.randomValue(f)
			}
		}
		row[keyField], rows[key] = key, row
	}
	return rows
}

func (r *evolvingRun) write() {
	v, before := r.next(), r.versions[len(r.versions)-1]
	choice, options := r.rng.IntN(6), WriteOptions{}
	deletes, overwrites := r.keyed && choice == 0, choice == 1
	if options.MergeSchema = !deletes && r.rng.IntN(5) == 0; options.MergeSchema {
		r.lastID++
		v.table.members = append(v.table.members, modelField{id: r.lastID, name: r.freeName(&v.table), kind: "string"})
	}
	rows, given := r.randomRows(v), v.table
	if r.keyed && !overwrites && !options.MergeSchema && r.rng.IntN(2) == 0 {
		given.members = given.members[:2+r.rng.IntN(len(given.members)-2)]
	}
	for key, old := range v.rows {
		if !overwrites || !slices.ContainsFunc(slices.Collect(maps.Values(rows)), func(row record) bool { return row[partitionField] == old[partitionField] }) {
			continue
		}
		if delete(v.rows, key); r.keyed && old[orderField] != nil {
			v.tombstones[key] = record{keyField: key, orderField: old[orderField], deletedInField: len(r.versions)}
		}
	}
	var lines []string
	touches := false
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		row, rival := record{}, v.rows[key]
		if maps.Copy(row, rival); rival == nil {
			rival = v.tombstones[key]
		}
		for _, f := range given.members {
			row[f.id] = rows[key][f.id]
		}
		if lines = append(lines, given.json(row)); deletes {
			row[orderField] = cmp.Or(row[orderField], rival[orderField])
		}
		switch {
		case r.keyed && !overwrites && v.loses(row, rival):
		case !deletes:
			v.rows[key] = row
			delete(v.tombstones, key)
		case row[orderField] != nil:
			if v.loses(v.tombstones[key], row) {
				v.tombstones[key], row[deletedInField], touches = row, len(r.versions), true
			}
			fallthrough
		default:
			delete(v.rows, key)
		}
	}
	for key, old := range before.rows {
		if v.rows[key] == nil {
			v.changes["delete"], touches = append(v.changes["delete"], old), true
		}
	}
	for key, row := range v.rows {
		switch old := before.rows[key]; {
		case old == nil:
			v.changes["insert"] = append(v.changes["insert"], row)
		case v.table.json(old) != v.table.json(row):
			v.changes["update_preimage"], v.changes["update_postimage"] = append(v.changes["update_preimage"], old), append(v.changes["update_postimage"], row)
		default:
			continue
		}
		v.written[key], touches = len(r.versions), true
	}

	if touches { // so that the id has a version of its own
		options.TxnID = fmt.Sprint("write ", len(r.versions))
		v.transactions[options.TxnID] = len(r.versions)
	}
	r.Log("write", deletes, overwrites, lines)
	switch inputs := jsonInputs(lines...); {
	case overwrites:
		r.finish(v, must(r.table.Overwrite(r.Context(), inputs, OverwriteOptions{WriteOptions: options, Partitions: true})), touches)
	case deletes:
		r.finish(v, must(r.table.DeleteKeys(r.Context(), inputs, DeleteOptions{WriteOptions: options})), touches)
	case r.keyed:
		r.finish(v, must(r.table.Upsert(r.Context(), inputs, UpsertOptions{WriteOptions: options})), touches)
	default:
		r.finish(v, must(r.table.Append(r.Context(), inputs, options)), touches)
	}
}

func (r *evolvingRun) check(a, b int) {
	r.checkDiff(a, b)
	r.checkDiff(b, a)
	last, want := r.versions[b], map[string][]string{}
	withCommit := func(row record, change string, version int) string {
		return fmt.Sprintf(`%s%s,"_commit_version":%d,"_commit_timestamp":%q}`,
			strings.TrimSuffix(last.table.json(row), "}"), change, version, shortTime(r.versions[version].time))
	}
	for key, row := range last.rows {
		if want["v"] = append(want["v"], last.table.json(row)); last.written[key] > a {
			want["incremental"] = append(want["incremental"], withCommit(row, "", last.written[key]))
		}
	}
	for version := a + 1; version <= b; version++ {
		for change, rows := range r.versions[version].changes {
			for _, row := range rows {
				for _, later := range r.versions[version+1 : b+1] {
					for _, to := range later.retypes {
						row = retyped(row, to).(record)
					}
				}
				want["changes"] = append(want["changes"], withCommit(row, fmt.Sprintf(`,"_change_type":%q`, change), version))
			}
		}
	}
	for kind, end := range map[string]string{"v": fmt.Sprint(b), "changes": fmt.Sprint("/", a, "..", b), "incremental": fmt.Sprint("/", a, "..", b)} {
		if r.isGone(kind, a, b) {
			if _, err := r.table.Lake().Rows(r.Context(), "t/"+kind+end); !errors.Is(err, ErrNotFound) {
				r.Fatalf("%s has been vacuumed, but gives %v", kind+end, err)
			}
			continue
		}
		got := sorted(readFolder(r.T, r.table.Lake(), "t/"+kind+end))
		if kind == "changes" && r.revives(a, b) && len(got) == len(want[kind]) {
			continue
		}
		if !slices.Equal(got, sorted(want[kind])) {
			r.Fatalf("%s has\n%s\nwant\n%s", kind+end, strings.Join(got, "\n"), strings.Join(sorted(want[kind]), "\n"))
		}
	}
}

func TestAllOperationsAgainstAModel(t *testing.T) {
	eachSeed(t, inFullOrShort(*modelSeeds, 2), func(t *testing.T, seed uint64, lake *Lake) {
		lake.engine().Sizes, lake.engine().SortSizes = tinySizes, tinySortSizes
		if lake.engine().AutoCompaction.Files = 3; seed%4 > 0 {
			lake.engine().Sizes.FileBytes = 16 << 10
		}
		r := evolvingRun{T: t, rng: rand.New(rand.NewPCG(seed, 2)), keyed: seed%3 > 0, lastID: 8, tags: map[string]int{}, listed: listings{}}
		options := CreateOptions{
			Schema:      must(schema.Parse("k int16, o int16, p int16, s struct<a int16, l list<struct<a int16>>>, a int16")),
			PartitionBy: []string{"p"}, Merge: []Merge{MergeOnRead, MergeOnWrite}[seed%2],
		}
		if r.keyed {
			options.Key, options.Precombine = []string{"k"}, []string{"o"}
		}
		if r.expiresTombstones = seed%6 == 2; r.expiresTombstones {
			options.Options = map[string]string{tombstonesOption: "0"}
		}
		number := func(id int, name string) modelField { return modelField{id: id, name: name, kind: "int16"} }
		nested := modelField{4, "s", "struct", []modelField{number(5, "a"), {6, "l", "list", []modelField{number(7, "a")}}}}
		r.versions = []*modelVersion{{
			table: modelField{members: []modelField{number(keyField, "k"), number(orderField, "o"), number(partitionField, "p"), nested, number(8, "a")}},
			rows:  map[string]record{}, tombstones: map[string]record{}, written: map[string]int{}, transactions: map[string]int{},
		}}
		must(lake.Create(t.Context(), "t", nil, options))
		r.table = must(lake.Table(t.Context(), "t"))

		for step := range *modelSteps {
			if step > 0 && r.rng.IntN(2) == 0 {
				r.alter()
			}
			if r.write(); step%4 == 0 {
				since := r.oldestUnbroken()
				r.listed.add(t, lake, "t/latest", fmt.Sprint("t/changes/", since, ".."), fmt.Sprint("t/incremental/", since, ".."))
			}
			if step > 1 && r.rng.IntN(3) > 0 {
				r.tend()
			}
		}
		r.listed.check(t, lake)
		r.checkAll()
		r.checkBackup()
	})
}
