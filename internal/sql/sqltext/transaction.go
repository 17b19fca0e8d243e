package sqltext

// Begin is BEGIN or START TRANSACTION.
type Begin struct{ IsReadOnly bool }

// Commit is COMMIT or END.
type Commit struct{}

// Rollback is ROLLBACK or ABORT.
type Rollback struct{}

// begin reads the modes of a transaction. Every isolation level is accepted, as serializable gives what each promises.
func (p *parser) begin() Statement {
	b := new(Begin)
	for !p.atEnd() {
		switch {
		case p.take("READ ONLY"):
			b.IsReadOnly = true
		case p.take("READ WRITE"):
			b.IsReadOnly = false
		case !p.take("ISOLATION LEVEL"):
			p.fail("expected a semicolon, READ ONLY, READ WRITE or ISOLATION LEVEL")
		case !p.take("SERIALIZABLE", "SNAPSHOT", "REPEATABLE READ", "READ COMMITTED", "READ UNCOMMITTED"):
			p.fail("expected SERIALIZABLE, which every transaction is")
		}
		p.take(",")
	}
	return b
}

const noSavepoints = "there are no savepoints; ROLLBACK undoes the whole transaction"

// end reads what may follow COMMIT or ROLLBACK.
func (p *parser) end(s Statement) Statement {
	p.take("TRANSACTION", "WORK")
	p.refuse(noSavepoints, "TO")
	return s
}
