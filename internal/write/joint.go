package write

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// Joint is a joint commit: writes to several tables, in one metadata transaction and with one time. Inside Run, call Lock once
// with all the tables, run each table's operation in a Txn that has joined, and then call Commit.
//
// Txn.Run and Txn.Commit work as they do alone, but the effect is only set aside, and their result has no time yet. The locks,
// leases and pending objects last until Joint.Run returns. Once the tables are locked, their writes may run side by side.
type Joint struct {
	Lake    *lake.Lake // its branch keeps the transaction record
	Options Options
	// Record is what each commit will say of itself, unless its Txn says otherwise.
	Record meta.Commit
	// Tagged adds to the result the versions that a lake tag names. The check of Commit may set it.
	Tagged []meta.Member

	locked   []string // sorted table ids
	unlocks  []func()
	script   string
	mayExist bool // the commit has been saved, or may have been

	mutex     sync.Mutex
	proposals []*proposal
	renames   []rename
	cleanups  []func(mayExist bool)
}

// JointResult is documented as versions.LakeResult.
type JointResult struct {
	Time      lake.Timestamp `json:"time"`
	Operation string         `json:"operation"`
	TxnID     string         `json:"txn_id,omitempty"`
	Tables    []TableResult  `json:"tables"`
	Unchanged bool           `json:"unchanged,omitempty"` // no table has a new version or another name
	DryRun    bool           `json:"dry_run,omitempty"`
	Repeated  bool           `json:"repeated,omitempty"`
}

// TableResult is what a joint commit did to one table. A table that got both a version and another name has two.
type TableResult struct {
	Table   string `json:"table"` // its name before the commit
	TableID string `json:"-"`
	Result
}

// NewJoint starts a joint commit. Options.IfVersion is ignored, as it can only be a member's.
func NewJoint(l *lake.Lake, operation string, options Options) *Joint {
	options.CommitID, options.IfVersion = cmp.Or(options.CommitID, lake.RandomID()), nil
	return &Joint{Lake: l, Options: options, Record: meta.Commit{Operation: operation}}
}

// Run calls the operation, unless the joint commit is a repeat. Afterwards it releases the locks and leases, and deletes
// the pending objects unless the commit may have named them.
func (j *Joint) Run(ctx context.Context, operation func(context.Context) (JointResult, error)) (JointResult, error) {
	if err := j.Options.check(); err != nil {
		return JointResult{}, err
	}
	ctx, done := lake.Reading(kv.Fenced(ctx))
	defer done()
	defer j.end()
	j.script = scriptOf(ctx)
	j.Lake.ExpectLease()
	if result, isRepeat, err := j.Repeated(ctx); isRepeat || err != nil {
		return result, err
	}
	defer noticeNewLake(j.Lake, j.Options, j.Options.DryRun)()
	result, err := operation(ctx)
	if err != nil && !j.mayExist { // a twin may have committed while this one waited for its locks, and so have caused the error
		if first, isRepeat, _ := j.Repeated(ctx); isRepeat {
			return first, nil
		}
	}
	return result, err
}

func (j *Joint) end() {
	for _, cleanup := range j.cleanups {
		cleanup(j.mayExist)
	}
	for _, unlock := range j.unlocks {
		unlock()
	}
	if j.mayExist && len(j.renames) > 0 {
		j.Lake.AwaitLookups()
	}
}

// Repeated returns the result of an earlier joint commit with the same transaction id, if that is still in effect.
func (j *Joint) Repeated(ctx context.Context) (_ JointResult, isRepeat bool, err error) {
	if j.Options.TxnID == "" {
		return JointResult{}, false, nil
	}
	var first meta.JointRecord
	err = j.Lake.View(ctx, func(tx *meta.Tx) (err error) {
		first, isRepeat, err = findJoint(tx, j.Options.TxnID, scriptOf(ctx))
		return err
	})
	if err == nil && isRepeat && !j.Options.DryRun { // that commit may have been killed before it was durable
		err = j.Lake.WaitForCommits(ctx)
	}
	return j.resultOf(first, true), isRepeat && err == nil, err
}

// Lock takes the write locks of the tables with some ids, in the order of the ids, so that joint commits cannot deadlock.
// A later call may add only greater ids.
func (j *Joint) Lock(ctx context.Context, ids ...string) error {
	ids = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool {
		_, isLocked := slices.BinarySearch(j.locked, id)
		return isLocked
	})
	if len(ids) == 0 || j.Options.DryRun {
		return nil
	} else if len(j.locked) > 0 && ids[0] < j.locked[len(j.locked)-1] {
		return errors.New("a joint commit must lock its tables in the order of their ids")
	}
	db, err := j.Lake.Readable(ctx)
	if err != nil {
		return err
	}
	unlock, err := db.Lock(ctx, ids...)
	if err == nil {
		j.locked, j.unlocks = append(j.locked, ids...), append(j.unlocks, unlock)
	}
	return err
}

// NewTxn starts a write to a table that exists, as part of the joint commit. The table may be of any branch.
func (j *Joint) NewTxn(table *lake.Table) *Txn {
	return j.join(NewTxn(table, j.Record.Operation, j.Options))
}

// NewCreateTxn starts the write that creates a table, as part of the joint commit. It may take a name that Rename or Drop frees.
func (j *Joint) NewCreateTxn(table *lake.Table, first int64, attachment *meta.Attachment) *Txn {
	return j.join(NewCreateTxn(table, first, attachment, j.Options))
}

func (j *Joint) join(t *Txn) *Txn {
	t.joint, t.Record = j, j.Record
	return t
}

// propose sets an effect aside for Commit, and returns the result that it will have, but for its time.
func (j *Joint) propose(p *proposal, on State) Result {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.proposals = append(j.proposals, p)
	counts := p.effect
	counts.Files = edit.Files{} // newChange would date them
	return ResultOf(newChange(on, counts, p.record, 0, p.txn.newEntry != nil).commit, j.Options, false)
}

// EachEffect visits the effects that have been set aside, each with its table as the write found it.
func (j *Joint) EachEffect(visit func(meta.Table, Effect) error) (err error) {
	for i := 0; i < len(j.proposals) && err == nil; i++ {
		err = visit(j.proposals[i].txn.Start.Entry, j.proposals[i].effect)
	}
	return err
}

func (j *Joint) atEnd(cleanup func(mayExist bool)) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.cleanups = append(j.cleanups, cleanup)
}

// Commit saves all that has joined, in one transaction. check sees that transaction before any change, also in a dry run, and may
// refuse it. finish sees it after all changes, gets their time, and may store further entries. It is called even if no table has
// changed, but not in a dry run or a repeat. Either may be nil.
func (j *Joint) Commit(ctx context.Context, check func(*meta.Tx) error, finish func(tx *meta.Tx, micros int64) error) (JointResult, error) {
	slices.SortStableFunc(j.proposals, func(a, b *proposal) int { return cmp.Compare(a.txn.Table.Name, b.txn.Table.Name) })
	var record meta.JointRecord
	var isRepeat bool
	err := j.Lake.Transact(ctx, j.Options.DryRun, func(tx *meta.Tx) (err error) {
		if record, isRepeat, err = findJoint(tx, j.Options.TxnID, j.script); isRepeat || err != nil {
			return err
		}
		if check != nil {
			if err := check(tx); err != nil {
				return err
			}
		}
		if record, err = j.plan(tx); err != nil || j.Options.DryRun {
			return err
		}
		if err = j.save(tx, record); err == nil && finish != nil {
			err = finish(tx, record.Time)
		}
		return err
	})
	if errors.Is(err, kv.ErrInDoubt) {
		err = j.resolveDoubt(context.WithoutCancel(ctx), err)
	}
	j.mayExist = err == nil && !isRepeat && !j.Options.DryRun || errors.Is(err, lake.ErrOutcomeUnknown)
	if err != nil {
		return JointResult{}, err
	}
	for i := 0; i < len(j.proposals) && !isRepeat; i++ {
		j.proposals[i].change.notice(j.proposals[i].txn.Options)
	}
	return j.resultOf(record, isRepeat), nil
}

// plan checks the conditions of all members, and numbers and dates their changes. It writes nothing.
func (j *Joint) plan(tx *meta.Tx) (r meta.JointRecord, err error) {
	r.Commit = (&Txn{Options: j.Options, Record: j.Record}).newRecord()
	r.Time = tx.Now().UnixMicro()
	states := make([]State, len(j.proposals))
	for i, p := range j.proposals {
		if states[i], err = p.inspect(tx); err != nil {
			return r, err
		}
		r.Time = max(r.Time, states[i].Commit.Time+1)
	}
	for i, p := range j.proposals {
		p.date(states[i], r.Time)
		c := p.change.commit
		c.Table, c.Message, c.Predicate, c.Sources = p.txn.Table.ID, "", "", nil // a purge finds those in the commit
		r.Members = append(r.Members, meta.Member{Commit: c, Name: p.change.entry.Name})
	}
	for _, m := range j.Tagged {
		m.Time, m.Operation, m.User, m.TxnID = r.Time, lake.OpTag, r.User, r.TxnID
		r.Members = append(r.Members, m)
	}
	for i := range j.renames {
		member, err := j.renames[i].plan(tx, j, r.Commit)
		if err != nil {
			return r, err
		}
		r.Members = append(r.Members, member)
	}
	return r, nil
}

// save writes the tables that exist under their old names, then moves the names, and then creates the new tables.
func (j *Joint) save(tx *meta.Tx, r meta.JointRecord) error {
	for _, p := range j.proposals {
		if p.txn.newEntry == nil {
			if err := p.save(tx); err != nil {
				return err
			}
		}
	}
	if err := j.moveNames(tx); err != nil {
		return err
	}
	for _, p := range j.proposals {
		if p.txn.newEntry != nil {
			if err := checkNameFree(tx, p.txn.Table.Name, nil); err != nil {
				return err
			} else if err := p.save(tx); err != nil {
				return err
			}
		}
	}
	if r.TxnID == "" {
		return nil
	}
	for _, m := range r.Members { // ResultUnderOldName needs these
		if m.Operation == lake.OpDrop || m.Operation == lake.OpRename {
			if err := tx.PutNameTxnRecord(m.Name, m.Commit); err != nil {
				return err
			}
		}
	}
	return tx.PutJointRecord(r)
}

// resolveDoubt looks for a joint commit that failed while it was being saved. Any one of its versions tells for all.
func (j *Joint) resolveDoubt(ctx context.Context, cause error) error {
	for _, p := range j.proposals {
		if !p.change.commit.Unchanged {
			return p.txn.resolveDoubt(ctx, p.change.commit, cause)
		}
	}
	return lake.UnknownIfInDoubt(cause, "look before you retry")
}

func (j *Joint) resultOf(r meta.JointRecord, isRepeat bool) JointResult {
	result := JointResult{
		Time: lake.Timestamp{Time: lake.TimeOf(r.Time)}, Operation: r.Operation, TxnID: r.TxnID, Tables: []TableResult{},
		Unchanged: true, DryRun: j.Options.DryRun, Repeated: isRepeat,
	}
	for _, m := range r.Members {
		m.Message, result.Unchanged = r.Message, result.Unchanged && m.Unchanged
		result.Tables = append(result.Tables, TableResult{m.Name, m.Table, ResultOf(m.Commit, j.Options, isRepeat)})
	}
	return result
}

// findJoint returns the record of the joint commit that had a transaction id, unless all that it did has been undone.
// If only a part has been, running it again would apply the rest twice.
func findJoint(tx *meta.Tx, txnID, script string) (r meta.JointRecord, holds bool, err error) {
	if txnID == "" {
		return r, false, nil
	}
	r, found, err := tx.JointRecord(txnID)
	changed := slices.DeleteFunc(slices.Clone(r.Members), func(m meta.Member) bool { return m.Unchanged })
	holds = found && len(changed) == 0
	for i := 0; i < len(changed) && !holds && err == nil; i++ {
		holds, err = memberHolds(tx, changed[i], script)
	}
	return r, holds && err == nil, err
}

func memberHolds(tx *meta.Tx, m meta.Member, script string) (bool, error) {
	switch m.Operation {
	case lake.OpTag:
		return true, nil
	case lake.OpDrop, lake.OpUndrop, lake.OpRename:
		return holdsForName(tx, m.Name, m.Commit)
	}
	entry, err := lake.FindByID(tx, m.Table)
	if errors.Is(err, lake.ErrNotFound) { // vacuum has freed the table
		return true, nil
	} else if err != nil {
		return false, err
	}
	_, holds, err := findTransaction(tx, entry, m.TxnID, script)
	return holds, err
}
