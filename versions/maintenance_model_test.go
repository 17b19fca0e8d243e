package versions

import (
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/schema"
)

func (r *evolvingRun) head() int { return len(r.versions) - 1 }

// tend makes one of the operations that are not a load or an alter.
func (r *evolvingRun) tend() {
	operations := []func(){r.compact, r.compact, r.restore, r.restore, r.restore, r.deleteSome, r.tag, r.vacuum, r.purge, r.changeName}
	operations[r.rng.IntN(len(operations))]()
}

func (r *evolvingRun) keptVersion() int {
	for {
		if version := r.rng.IntN(len(r.versions)); !r.versions[version].isVacuumed {
			return version
		}
	}
}

func (r *evolvingRun) oldestUnbroken() (version int) {
	for version = r.head(); version > 0 && !r.versions[version-1].isVacuumed; {
		version--
	}
	return version
}

func (r *evolvingRun) isGone(kind string, a, b int) bool {
	needed := map[string][]*modelVersion{"v": {r.versions[b]}, "incremental": {r.versions[a], r.versions[b]}, "changes": r.versions[a : b+1]}
	return slices.ContainsFunc(needed[kind], func(v *modelVersion) bool { return v.isVacuumed })
}

func (f modelField) byID(into map[int]modelField) map[int]modelField {
	for _, member := range f.members {
		member.byID(into)[member.id] = member
	}
	return into
}

// revives reports whether a range ends with a field that was dropped at some time in it. A row that left then may still show its value.
func (r *evolvingRun) revives(a, b int) bool {
	last, seen := r.versions[b].table.byID(map[int]modelField{}), map[int]modelField{}
	for version, v := range r.versions[:b] {
		has := v.table.byID(map[int]modelField{})
		for id := range v.table.byID(seen) {
			if version >= a && last[id].id != 0 && has[id].id == 0 {
				return true
			}
		}
	}
	return false
}

func (r *evolvingRun) compact() {
	v, options := r.next(), CompactOptions{}
	if r.rng.IntN(2) == 0 {
		options.SortBy = []string{v.table.members[1].name, v.table.members[0].name}
	}
	r.Log("compact", options.SortBy)
	result := must(r.table.Compact(r.Context(), options))
	r.finish(v, result, !result.Unchanged)
	if again := must(r.table.Compact(r.Context(), CompactOptions{})); !again.Unchanged {
		r.Fatalf("another compaction gives %+v", again)
	}
}

func number(value any) float64 {
	if value == nil {
		return -1
	}
	return must(strconv.ParseFloat(strings.Trim(value.(string), `"`), 64))
}

// keyAndOrder reads the first two columns of a row's JSON.
func keyAndOrder(row string) (key, order float64) {
	var numbers [2]float64
	for i, member := range strings.SplitN(row, ",", 3)[:2] {
		if _, text, _ := strings.Cut(member, ":"); text == "null" {
			numbers[i] = number(nil)
		} else {
			numbers[i] = number(text)
		}
	}
	return numbers[0], numbers[1]
}

func (r *evolvingRun) deleteSome() {
	v, order := r.next(), float64(5*r.rng.IntN(3))
	for key, row := range v.rows {
		if number(row[orderField]) != order {
			continue
		}
		v.changes["delete"] = append(v.changes["delete"], row)
		if delete(v.rows, key); r.keyed {
			v.tombstones[key] = record{keyField: key, orderField: row[orderField], deletedInField: len(r.versions)}
		}
	}
	r.Log("delete where", order)
	r.finish(v, must(deleteWhere(r.Context(), r.table, func(row string) bool {
		_, got := keyAndOrder(row)
		return got == order
	})), len(v.changes) > 0)
}

// compared spells a value of a field as the same field of another version would compare with it.
func compared(value any, old modelField, own, other map[int]modelField) string {
	var texts []string
	switch value := value.(type) {
	case string:
		a, b := must(schema.Parse("n " + own[old.id].kind)).Fields[0].Type, must(schema.Parse("n " + other[old.id].kind)).Fields[0].Type
		if own[old.id].kind != "string" && (convert.Widens(&a, &b) || convert.Widens(&b, &a)) {
			return fmt.Sprint(number(value))
		}
		return value
	case []any:
		for _, element := range value {
			texts = append(texts, compared(element, old, own, other))
		}
		return fmt.Sprint("list", texts)
	case record:
		for _, member := range old.members {
			switch {
			case own[member.id].id == 0 || value[member.id] == nil:
				texts = append(texts, "null")
			case other[member.id].id == 0:
				texts = append(texts, "revived")
			default:
				texts = append(texts, compared(value[member.id], member, own, other))
			}
		}
		return fmt.Sprint(texts)
	}
	return "null"
}

func (r *evolvingRun) restore() {
	version := r.keptVersion()
	old, newest := r.versions[version], r.versions[r.head()]
	v := &modelVersion{table: old.table.clone(), rows: maps.Clone(old.rows), tombstones: maps.Clone(old.tombstones), written: map[string]int{}, changes: map[string][]record{}}
	was, is := old.table.byID(map[int]modelField{}), newest.table.byID(map[int]modelField{})
	for _, f := range was {
		if f.members == nil {
			v.retypes = append(v.retypes, f)
		}
	}
	left := map[string]string{} // the newest keys, by what they are paired with
	for key := range newest.rows {
		left[compared(key, old.table.members[0], is, was)] = key
	}
	for key, row := range old.rows {
		identity := compared(key, old.table.members[0], was, is)
		paired, isPaired := left[identity]
		switch v.written[key] = len(r.versions); {
		case isPaired && compared(row, old.table, was, is) == compared(newest.rows[paired], old.table, is, was):
			v.written[key] = newest.written[paired]
		case isPaired && r.keyed:
			v.changes["update_preimage"], v.changes["update_postimage"] = append(v.changes["update_preimage"], v.shown(newest.rows[paired])), append(v.changes["update_postimage"], row)
		default:
			v.changes["insert"] = append(v.changes["insert"], row)
			continue
		}
		delete(left, identity)
	}
	for _, key := range left {
		v.changes["delete"] = append(v.changes["delete"], v.shown(newest.rows[key]))
	}
	v.transactions = maps.Clone(old.transactions)
	r.Log("restore", version)
	result := must(r.table.Restore(r.Context(), fmt.Sprint(version), WriteOptions{}))
	r.finish(v, result, !result.Unchanged || len(v.changes) > 0 || len(old.tombstones) != len(newest.tombstones) || !maps.Equal(old.transactions, newest.transactions))
	r.checkTransactions()
}

// checkTransactions tries the id of every write so far. It must be a repeat unless a restore has undone it.
func (r *evolvingRun) checkTransactions() {
	for version, v := range r.versions {
		id := fmt.Sprint("write ", version)
		if v.transactions[id] == 0 {
			continue
		}
		result := must(r.table.Append(r.Context(), jsonInputs(""), WriteOptions{TxnID: id, DryRun: true}))
		if holds := r.versions[r.head()].transactions[id] > 0; result.Repeated != holds || holds && result.Version != int64(version) {
			r.Fatalf("%s gives %+v, though its being in effect is %v", id, result, holds)
		}
	}
}

// shown returns a row of the version before in this one's types.
func (v *modelVersion) shown(row record) record {
	for _, to := range v.retypes {
		row = retyped(row, to).(record)
	}
	return row
}

func (r *evolvingRun) tag() {
	name, version := fmt.Sprint("tag", r.rng.IntN(2)), r.keptVersion()
	r.Log("tag", name, version)
	must(r.table.Tag(r.Context(), name, fmt.Sprint(version), TagOptions{Force: true}))
	r.tags[name] = version
	r.listed.add(r.T, r.table.Lake(), "t/tags/"+name)
}

// vacuum either spares all that has been listed, or just the newest version, the tagged ones and one that is being read.
func (r *evolvingRun) vacuum() {
	lake, read, forgets := r.table.Lake(), r.keptVersion(), r.rng.IntN(2) == 0
	r.Log("vacuum", read, forgets)
	if forgets {
		r.checkAll()
		endListings(lake)
		clear(r.listed)
	}
	reading, done := Reading(r.Context())
	defer done()
	must(r.table.Snapshot(reading, fmt.Sprint(read)))
	must(r.table.Vacuum(r.Context(), VacuumOptions{Retain: new(time.Duration(0))}))
	kept := must(fs.Glob(lake.FS(r.Context()), "t/v[0-9]*"))
	for version, v := range r.versions {
		isSpared := version == r.head() || version == read || slices.Contains(slices.Collect(maps.Values(r.tags)), version)
		if v.isVacuumed = !slices.Contains(kept, fmt.Sprint("t/v", version)); isSpared && v.isVacuumed || forgets && !isSpared && !v.isVacuumed {
			r.Fatalf("vacuum keeps %s", kept)
		}
		maps.DeleteFunc(v.tombstones, func(string, record) bool { return r.expiresTombstones })
	}
	r.listed.check(r.T, lake)
	if needed, stored := expectSound(r.T, lake).Files, must(lake.engine().ObjectNames(r.Context(), r.table.ID())); needed != len(stored) {
		r.Fatalf("vacuum leaves %d files, of which %d are needed", len(stored), needed)
	}
}

// purge erases a key, or just the rows of it that have some precombine value.
func (r *evolvingRun) purge() {
	rows := r.versions[r.keptVersion()].rows
	if len(rows) == 0 {
		return
	}
	row := rows[slices.Sorted(maps.Keys(rows))[r.rng.IntN(len(rows))]]
	key, order := number(row[keyField]), number(row[orderField])
	isWhole := r.rng.IntN(2) == 0 || slices.ContainsFunc(r.versions, func(v *modelVersion) bool { return v.table.members[0].kind == "string" })
	hasKey := func(row record) bool { return number(row[keyField]) == key }
	goes := func(row record) bool { return hasKey(row) && (isWhole || number(row[orderField]) == order) }
	r.Log("purge", key, order, isWhole)
	r.listed.check(r.T, r.table.Lake())
	clear(r.listed)
	for _, v := range r.versions {
		maps.DeleteFunc(v.rows, func(_ string, row record) bool { return goes(row) })
		maps.DeleteFunc(v.tombstones, func(_ string, tombstone record) bool { return hasKey(tombstone) })
		for half, other := range map[string]string{"update_preimage": "update_postimage", "update_postimage": "update_preimage"} {
			i := slices.IndexFunc(v.changes[half], hasKey)
			if i >= 0 && !goes(v.changes[half][i]) && slices.ContainsFunc(v.changes[other], goes) {
				alone := map[string]string{"update_preimage": "delete", "update_postimage": "insert"}[half]
				v.changes[alone] = append(v.changes[alone], v.changes[half][i])
				v.changes[half] = slices.Delete(v.changes[half], i, i+1)
			}
		}
		for change, rows := range v.changes {
			v.changes[change] = slices.DeleteFunc(rows, goes)
		}
	}
	v := r.next()
	if !r.keyed || !isWhole {
		r.finish(v, must(purgeWhere(r.Context(), r.table, where(func(row string) bool {
			gotKey, gotOrder := keyAndOrder(row)
			return gotKey == key && (isWhole || gotOrder == order)
		}), WriteOptions{})), true)
		return
	}
	var spellings []string
	for _, kind := range scalarKinds {
		keys := modelField{members: v.table.members[:1]}
		spellings = append(spellings, keys.json(record{keyField: spell(fmt.Sprint(key), kind)}))
	}
	r.finish(v, must(r.table.PurgeKeys(r.Context(), jsonInputs(strings.Join(spellings, "\n")), WriteOptions{})), true)
}

// changeName takes the table through a rename, a drop and a vacuum, and back to its name.
func (r *evolvingRun) changeName() {
	lake := r.table.Lake()
	r.Log("rename and drop")
	must(lake.Rename(r.Context(), "t", "other", WriteOptions{}))
	r.checkTransactions()
	must(lake.Drop(r.Context(), "other", DropOptions{}))
	must(lake.Vacuum(r.Context(), VacuumOptions{Retain: new(time.Hour)}))
	must(lake.Undrop(r.Context(), "other", UndropOptions{As: "t"}))
}

func (r *evolvingRun) checkAll() {
	for b := range r.versions {
		r.check(r.rng.IntN(b+1), b)
	}
	r.check(r.oldestUnbroken(), r.head())
	r.checkRowHistories()
	for name, version := range r.tags {
		if tagged := readRows(r.T, r.table.Lake(), "t/tags/"+name); !slices.Equal(tagged, readRows(r.T, r.table.Lake(), fmt.Sprint("t/v", version))) {
			r.Fatalf("%s has %s", name, tagged)
		}
	}
	expectSound(r.T, r.table.Lake())
}

// checkBackup goes on with the backup in the lake's place.
func (r *evolvingRun) checkBackup() {
	dest := filepath.Join(r.TempDir(), "backup")
	must(r.table.Lake().Backup(r.Context(), dest, BackupOptions{}))
	if r.table.Lake().engine().Settings.IsShared() { // and back to servers
		local := must(Open(dest))
		dest = newSharedLake(r.T).Dir()
		must(local.Backup(r.Context(), dest, BackupOptions{}))
	}
	r.table = must(must(Open(dest)).Table(r.Context(), "t"))
	r.write()
	r.check(r.oldestUnbroken(), r.head())
}
