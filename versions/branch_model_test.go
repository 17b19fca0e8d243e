package versions

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// The model of branches is a graph of commits, as in git, each with all the tables as plain maps.

// plainRow has the columns a and b. A table whose name starts with "log" has no key. There each row has an id of its own, and each
// update gives it a value that it has never had, so equal values are one stored row.
type plainRow [2]int

func hasKey(table string) bool { return !strings.HasPrefix(table, "log") }

// unknown is a cell of a virtual merge base on which the real bases disagree.
const unknown = -1

type plainTable map[int]plainRow

type plainLake map[string]plainTable

func (t plainTable) lines() (lines []string) {
	for id, row := range t {
		lines = append(lines, fmt.Sprintf(`{"id":%d,"a":%d,"b":%d}`, id, row[0], row[1]))
	}
	return sorted(lines)
}

// plainMerge is a three-way merge of maps. prefer is "source", "target", or "base" for a virtual base.
type plainMerge struct {
	prefer    string
	conflicts int
}

// pick merges one value. both is called if each side has changed it in a different way, and all three have it.
func pick[T any](m *plainMerge, base, source, target *T, equal func(a, b T) bool, both func(base, source, target T) T, unknown T) *T {
	same := func(a, b *T) bool { return a == b || a != nil && b != nil && equal(*a, *b) }
	switch {
	case same(base, source) || same(source, target):
		return target
	case same(base, target):
		return source
	case source != nil && target != nil && both != nil:
		return new(both(*cmp.Or(base, &unknown), *source, *target))
	}
	m.conflicts++
	return map[string]*T{"source": source, "target": target, "base": &unknown}[cmp.Or(m.prefer, "target")]
}

func mergeMaps[K comparable, V any](base, source, target map[K]V, one func(key K, base, source, target *V) *V) map[K]V {
	merged, all := map[K]V{}, maps.Clone(source)
	maps.Copy(all, target)
	for key := range all {
		in := func(side map[K]V) *V {
			if value, has := side[key]; has {
				return &value
			}
			return nil
		}
		if value := one(key, in(base), in(source), in(target)); value != nil {
			merged[key] = *value
		}
	}
	return merged
}

func isEqual[T comparable](a, b T) bool { return a == b }

func (m *plainMerge) rows(base, source, target plainRow) (merged plainRow) {
	for i := range merged {
		merged[i] = *pick(m, &base[i], &source[i], &target[i], isEqual, nil, unknown)
	}
	return merged
}

func (m *plainMerge) tables(name string) func(base, source, target plainTable) plainTable {
	both := m.rows
	if !hasKey(name) {
		both = nil
	}
	return func(base, source, target plainTable) plainTable {
		return mergeMaps(base, source, target, func(_ int, b, s, t *plainRow) *plainRow {
			return pick(m, b, s, t, isEqual, both, plainRow{unknown, unknown})
		})
	}
}

func (m *plainMerge) lakes(base, source, target plainLake) plainLake {
	return mergeMaps(base, source, target, func(name string, b, s, t *plainTable) *plainTable {
		if b == nil { // each side has brought the table back, so there is no telling who changed what
			return pick(m, b, s, t, maps.Equal, nil, nil)
		}
		return pick(m, b, s, t, maps.Equal, m.tables(name), nil)
	})
}

type plainCommit struct {
	tables  plainLake
	parents []*plainCommit
}

func (c *plainCommit) ancestors(into map[*plainCommit]bool) map[*plainCommit]bool {
	if !into[c] {
		into[c] = true
		for _, parent := range c.parents {
			parent.ancestors(into)
		}
	}
	return into
}

type plainBranch struct {
	head      *plainCommit
	versions  map[string][]plainTable // the rows of each version of each table, or nil where they are not known
	tags      []plainMoment           // of the whole lake
	past      []plainMoment           // after each step since the last vacuum
	isDeleted bool
}

// plainMoment is a branch as it was after a step.
type plainMoment struct {
	name     string // a tag or a time
	step     int
	head     *plainCommit
	versions map[string][]plainTable
}

// from returns a branch that begins at a moment of b.
func (b *plainBranch) from(m plainMoment) *plainBranch {
	until := func(moments []plainMoment) []plainMoment {
		return slices.DeleteFunc(slices.Clone(moments), func(other plainMoment) bool { return other.step > m.step })
	}
	return &plainBranch{head: m.head, versions: maps.Clone(m.versions), tags: until(b.tags), past: until(b.past)}
}

type branchingRun struct {
	*testing.T
	rng      *rand.Rand
	lake     *Lake
	commits  []*plainCommit
	branches map[string]*plainBranch
	families map[string]string // by table, the table that it is a clone of, or itself
	counter  int
	step     int

	name string // of the branch that the step works on
	*plainBranch
	on *Lake
}

// base returns the state that two commits last had in common. isSure is false if it is a merge of several that conflict.
func (r *branchingRun) base(a, b *plainCommit) (_ plainLake, isSure bool) {
	inA, inB, older := a.ancestors(map[*plainCommit]bool{}), b.ancestors(map[*plainCommit]bool{}), map[*plainCommit]bool{}
	var base *plainCommit
	isSure = true
	for _, c := range slices.Backward(r.commits) {
		if !inA[c] || !inB[c] || older[c] {
			continue
		}
		if c.ancestors(older); base != nil {
			common, isCommonSure := r.base(base, c)
			m := plainMerge{prefer: "base"}
			c = &plainCommit{m.lakes(common, c.tables, base.tables), []*plainCommit{base, c}}
			isSure = isSure && isCommonSure && m.conflicts == 0
		}
		base = c
	}
	return base.tables, isSure
}

func (r *branchingRun) commit(tables plainLake, merged ...*plainCommit) {
	r.head = &plainCommit{tables, append(merged, r.head)}
	r.commits = append(r.commits, r.head)
}

// set records a write to one table. rows is nil for a drop.
func (r *branchingRun) set(name string, rows plainTable, result Result) {
	tables := maps.Clone(r.head.tables)
	if tables[name] = rows; rows == nil {
		delete(tables, name)
		delete(r.versions, name)
	} else if !result.Unchanged {
		r.versions[name] = append(slices.Clip(r.versions[name]), rows)
	}
	r.commit(tables)
}

func (r *branchingRun) moment(name string, b *plainBranch) plainMoment {
	return plainMoment{name, r.step, b.head, maps.Clone(b.versions)}
}

func (r *branchingRun) fresh(prefix string) string {
	r.counter++
	return fmt.Sprint(prefix, r.counter)
}

func anyOf[V any](rng *rand.Rand, of map[string]V) string {
	return slices.Sorted(maps.Keys(of))[rng.IntN(len(of))]
}

func (r *branchingRun) living() map[string]*plainBranch {
	living := maps.Clone(r.branches)
	maps.DeleteFunc(living, func(_ string, b *plainBranch) bool { return b.isDeleted })
	return living
}

func (r *branchingRun) anyTable() (string, *Table, plainTable) {
	name := anyOf(r.rng, r.head.tables)
	return name, must(r.on.Table(r.Context(), name)), maps.Clone(r.head.tables[name])
}

func (r *branchingRun) create(kind string) {
	name, options := r.fresh(kind), CreateOptions{Schema: must(schema.Parse("id int64, a int64, b int64"))}
	if kind != "log" {
		options.Key = []string{"id"}
		options.PartitionBy = [][]string{nil, {"b"}}[r.rng.IntN(2)]
	}
	options.Options = map[string]string{"merge": []string{"on-read", "on-read", "on-write"}[r.rng.IntN(3)]}
	r.Log(r.name, "creates", name, options.PartitionBy, options.Options)
	r.families[name] = name
	r.set(name, plainTable{}, must(r.on.Create(r.Context(), name, nil, options)))
}

func (r *branchingRun) write() {
	name, table, rows := r.anyTable()
	changed := plainTable{}
	for range 1 + r.rng.IntN(4) {
		id := r.rng.IntN(16)
		if r.counter++; !hasKey(name) {
			id = r.counter
		}
		row := rows[id]
		row[r.rng.IntN(2)] = r.rng.IntN(3)
		rows[id], changed[id] = row, row
	}
	r.Log(r.name, "writes", name, changed)
	if !hasKey(name) {
		r.set(name, rows, must(table.Append(r.Context(), jsonInputs(changed.lines()...), WriteOptions{})))
	} else {
		r.set(name, rows, must(table.Upsert(r.Context(), jsonInputs(changed.lines()...), UpsertOptions{})))
	}
}

// someIDs returns a test for about a sixth of the ids, and the same test for a row's JSON.
func (r *branchingRun) someIDs() (func(int, plainRow) bool, func(string) bool) {
	rest := r.rng.IntN(6)
	r.Log("  the ids with the remainder", rest)
	return func(id int, _ plainRow) bool { return id%6 == rest }, func(row string) bool {
		id, _ := keyAndOrder(row)
		return int(id)%6 == rest
	}
}

func (r *branchingRun) deleteRows() {
	name, table, rows := r.anyTable()
	r.Log(r.name, "deletes from", name)
	isChosen, test := r.someIDs()
	maps.DeleteFunc(rows, isChosen)
	r.set(name, rows, must(deleteWhere(r.Context(), table, test)))
}

func (r *branchingRun) updateRows() {
	name, table, rows := r.anyTable()
	r.counter++
	column, value := r.rng.IntN(2), r.counter+2
	r.Log(r.name, "updates", name, column, value)
	isChosen, test := r.someIDs()
	for id, row := range rows {
		if row[column] = value; isChosen(id, row) {
			rows[id] = row
		}
	}
	r.set(name, rows, must(writetest.UpdateWhere(writetest.Where(test), 1+column, binary.LittleEndian.AppendUint64(nil, uint64(value))).Run(r.Context(), table.engine(), write.Options{})))
}

func (r *branchingRun) compact() {
	name, table, rows := r.anyTable()
	r.Log(r.name, "compacts", name)
	r.set(name, rows, must(table.Compact(r.Context(), CompactOptions{SortBy: [][]string{nil, {"a"}}[r.rng.IntN(2)]})))
}

func (r *branchingRun) keptVersions(table *Table) (kept []int64) {
	for c, err := range table.History(r.Context()) {
		if !must(c, err).Vacuumed {
			kept = append(kept, c.Version)
		}
	}
	return kept
}

func (r *branchingRun) restoreOrClone() {
	name, table, _ := r.anyTable()
	kept := r.keptVersions(table)
	version := kept[r.rng.IntN(len(kept))]
	if rows := r.versions[name][version]; rows == nil {
		return
	} else if r.rng.IntN(4) > 0 {
		r.Log(r.name, "restores", name, version)
		r.set(name, rows, must(table.Restore(r.Context(), fmt.Sprint(version), WriteOptions{})))
	} else {
		clone := r.fresh(name[:3])
		r.Log(r.name, "clones", name, version, "as", clone)
		r.families[clone] = r.families[name]
		r.set(clone, rows, must(r.on.Clone(r.Context(), clone, table, fmt.Sprint(version), WriteOptions{})))
	}
}

func (r *branchingRun) createOrDrop() {
	if len(r.head.tables) < 3 {
		r.create([]string{"log", "key"}[r.rng.IntN(2)])
		return
	}
	name, _, _ := r.anyTable()
	r.Log(r.name, "drops", name)
	r.set(name, nil, must(r.on.Drop(r.Context(), name, DropOptions{})))
}

func (r *branchingRun) changeBranches() {
	switch other := anyOf(r.rng, r.branches); {
	case r.branches[other].isDeleted:
		r.Log("undeletes", other)
		must(r.lake.UndeleteBranch(r.Context(), other, ""))
		r.branches[other].isDeleted = false
	case len(r.living()) < 4:
		name, start := r.fresh("branch"), r.moment("", r.plainBranch)
		if earlier := [][]plainMoment{nil, r.tags, r.past}[r.rng.IntN(3)]; len(earlier) > 0 {
			start = earlier[r.rng.IntN(len(earlier))]
		}
		r.Log(r.name, "branches to", name, "from", start.name, "of step", start.step)
		must(r.on.CreateBranch(r.Context(), name, BranchOptions{From: start.name}))
		r.branches[name] = r.from(start)
	case other != MainBranch:
		r.Log("deletes", other)
		must(r.lake.DeleteBranch(r.Context(), other, true))
		r.branches[other].isDeleted = true
	}
}

func (r *branchingRun) changeTags() {
	i := r.rng.IntN(len(r.tags) + 1)
	switch {
	case i == len(r.tags):
		tag := r.moment(r.fresh("tag"), r.plainBranch)
		r.Log(r.name, "sets", tag.name)
		must(r.on.Tag(r.Context(), tag.name, "latest", TagOptions{}))
		r.tags = append(r.tags, tag)
	case r.rng.IntN(2) == 0:
		r.Log(r.name, "removes", r.tags[i].name)
		must(r.on.Untag(r.Context(), r.tags[i].name, WriteOptions{}))
		r.tags = slices.Delete(r.tags, i, i+1)
	default:
		r.Log(r.name, "restores", r.tags[i].name)
		must(r.on.Restore(r.Context(), r.tags[i].name, WriteOptions{}))
		tables := maps.Clone(r.head.tables)
		for name, rows := range r.tags[i].head.tables { // a dropped table may have come back, with or without its history
			tables[name], r.versions[name] = rows, append(make([]plainTable, r.info(name).Version), rows)
		}
		r.commit(tables)
	}
}

func (r *branchingRun) info(table string) Info {
	return must(must(r.on.Table(r.Context(), table)).Info(r.Context()))
}

func (r *branchingRun) merge() {
	name, m := anyOf(r.rng, r.living()), plainMerge{prefer: []string{"", "", "source", "target"}[r.rng.IntN(4)]}
	if name == r.name {
		return
	}
	source := r.branches[name].head
	base, isSure := r.base(source, r.head)
	merged := m.lakes(base, source.tables, r.head.tables)
	r.Log(r.name, "merges", name, m, "from", base, isSure)
	if !isSure { // whether these conflict is the subject of other tests
		return
	}
	_, err := r.on.Merge(r.Context(), name, MergeOptions{Prefer: m.prefer})
	if fails := m.conflicts > 0 && m.prefer == ""; fails != errors.Is(err, ErrConflict) || !fails && err != nil {
		r.Fatalf("the model has %d conflicts, and the merge gives %v", m.conflicts, err)
	} else if fails {
		return
	}
	times := map[Timestamp]bool{}
	maps.DeleteFunc(r.versions, func(table string, _ []plainTable) bool { return merged[table] == nil })
	for table, rows := range merged {
		if was := r.head.tables[table]; was == nil || !maps.Equal(was, rows) {
			info := r.info(table)
			if was != nil {
				r.checkChanges(fmt.Sprint(table, "/changes/", info.Version), was, rows)
			}
			r.versions[table], times[info.Updated] = append(slices.Clip(r.versions[table]), rows), true
		}
	}
	if r.commit(merged, source); len(times) > 1 {
		r.Fatalf("the merge has the times %v", times)
	}
}

// checkChanges expects a folder to have the net changes between two states.
func (r *branchingRun) checkChanges(folder string, was, now plainTable) {
	var got, want []string
	for _, side := range []struct {
		rows, other   plainTable
		alone, paired string
	}{{was, now, "delete", "update_preimage"}, {now, was, "insert", "update_postimage"}} {
		for id, row := range side.rows {
			if other, has := side.other[id]; !has || other != row {
				line := strings.TrimSuffix(plainTable{id: row}.lines()[0], "}")
				want = append(want, fmt.Sprintf(`%s,"_change_type":%q`, line, map[bool]string{false: side.alone, true: side.paired}[has]))
			}
		}
	}
	for _, line := range readFolder(r.T, r.on, folder) {
		line, _, _ = strings.Cut(line, `,"_commit_version"`)
		got = append(got, line)
	}
	if !slices.Equal(sorted(got), sorted(want)) {
		r.Fatalf("%s has\n%s\nwant\n%s", folder, sorted(got), sorted(want))
	}
}

func (r *branchingRun) vacuum() {
	r.Log(r.name, "vacuums")
	endListings(r.lake)
	for _, b := range r.branches {
		b.past = nil
	}
	options := VacuumOptions{Retain: new(time.Duration(0))}
	switch _, table, _ := r.anyTable(); r.rng.IntN(4) {
	case 0:
		must(table.Vacuum(r.Context(), options))
	case 1:
		must(r.on.Vacuum(r.Context(), options))
	default:
		must(r.lake.Vacuum(r.Context(), options))
		r.branches = r.living()
	}
}

func (r *branchingRun) purge() {
	name, table, _ := r.anyTable()
	r.Log(r.name, "purges", name)
	isChosen, test := r.someIDs()
	must(purgeWhere(r.Context(), table, where(test), WriteOptions{}))
	for _, c := range r.commits { // the versions are these same maps
		for other, rows := range c.tables {
			if r.families[other] == r.families[name] {
				maps.DeleteFunc(rows, isChosen)
			}
		}
	}
}

// check compares the tables of all branches with the model: their newest rows, or with all, every kept version.
func (r *branchingRun) check(all bool) {
	for name, b := range r.living() {
		on, now := must(r.lake.Branch(r.Context(), name)), time.Now()
		infos := must(on.Tables(r.Context()))
		if len(infos) != len(b.head.tables) {
			r.Fatalf("%s has the tables %v, want %v", name, infos, b.head.tables)
		}
		for _, info := range infos {
			table, versions := must(on.Table(r.Context(), info.Name)), b.versions[info.Name]
			for c, err := range table.History(r.Context()) { // a purge gives a version to each table that it changes
				if must(c, err).Version < int64(len(b.versions[info.Name])) {
					break
				} else if versions = append(slices.Clip(versions), b.head.tables[info.Name]); c.Operation != "purge" {
					r.Fatalf("%s of %s has the version %+v, which the model lacks", info.Name, name, c)
				}
			}
			b.versions[info.Name] = versions
			kept := []int64{int64(len(versions) - 1)}
			if all {
				kept = append(kept, r.keptVersions(table)...)
			}
			for _, version := range kept {
				got, want := sorted(readFolder(r.T, on, fmt.Sprint(info.Name, "/v", version))), versions[version]
				if want != nil && !slices.Equal(got, want.lines()) {
					r.Fatalf("v%d of %s on %s has\n%s\nwant\n%s", version, info.Name, name, got, want.lines())
				}
			}
		}
		b.past = append(b.past, r.moment(Timestamp{Time: now}.String(), b))
	}
}

// expectNothingLeft removes all tables, branches and tags, and expects vacuum to free all their objects.
func (r *branchingRun) expectNothingLeft() {
	for name := range r.living() {
		if name != MainBranch {
			must(r.lake.DeleteBranch(r.Context(), name, true))
		}
	}
	for name := range r.branches[MainBranch].head.tables {
		must(r.lake.Drop(r.Context(), name, DropOptions{}))
	}
	for _, tag := range r.branches[MainBranch].tags {
		must(r.lake.Untag(r.Context(), tag.name, WriteOptions{}))
	}
	families := must(meta.Query(r.Context(), r.lake.engine(), (*meta.Tx).AllTables))
	endListings(r.lake)
	must(r.lake.Vacuum(r.Context(), VacuumOptions{Retain: new(time.Duration(0))}))
	for _, table := range families {
		hasEntries := must(meta.Query(r.Context(), r.lake.engine(), func(tx *meta.Tx) (bool, error) { return tx.HasEntries(table.ID) }))
		if objects := must(r.lake.engine().ObjectNames(r.Context(), table.StorageID)); len(objects) > 0 || hasEntries {
			r.Errorf("%s has left the objects %v, or entries: %t", table.Name, objects, hasEntries)
		}
	}
}

func TestRandomBranchesAgainstAModel(t *testing.T) {
	t.Parallel()
	eachSeed(t, inFullOrShort(*modelSeeds/2, 1), func(t *testing.T, seed uint64, lake *Lake) {
		main := &plainBranch{head: &plainCommit{tables: plainLake{}}, versions: map[string][]plainTable{}}
		r := &branchingRun{
			T: t, rng: rand.New(rand.NewPCG(seed, 0)), lake: lake, families: map[string]string{},
			branches: map[string]*plainBranch{MainBranch: main}, name: MainBranch, plainBranch: main, on: lake,
		}
		if seed%2 == 0 {
			lake.engine().Sizes, lake.engine().SortSizes = tinySizes, tinySortSizes
		}
		r.create("key")
		r.create("log")
		steps := slices.Concat(slices.Repeat([]func(){r.write}, 7), slices.Repeat([]func(){r.merge}, 6), slices.Repeat([]func(){r.changeBranches}, 3),
			[]func(){r.deleteRows, r.deleteRows, r.updateRows, r.updateRows, r.changeTags, r.changeTags, r.compact, r.restoreOrClone, r.createOrDrop, r.vacuum, r.vacuum, r.purge})
		count := 6 * *modelSteps
		if lake.engine().Server != nil {
			count /= 2
		}
		for r.step = 1; r.step <= count; r.step++ {
			r.name = anyOf(r.rng, r.living())
			if r.plainBranch, r.on = r.branches[r.name], must(lake.Branch(t.Context(), r.name)); len(r.head.tables) == 0 {
				r.create("key")
			}
			steps[r.rng.IntN(len(steps))]()
			if r.check(r.step%20 == 0); r.step%40 == 0 {
				expectSound(t, lake)
			}
		}
		r.expectNothingLeft()
	})
}
