package sqltext

import (
	"cmp"
	"path"
	"strings"

	"lakefs-mount/internal/base"
)

// File is a file, a folder or a pattern that stands in the place of a table, or a call of a function that reads files.
type File struct {
	At Span
	// Name is the name by which the query knows the rows, unless they have an alias.
	Name string
	// Quoted is the path if it is in double quotes, and so may be a table's name instead.
	Quoted string
	// Format is what the function reads: "csv", "json", "xlsx" or "parquet". It is empty if there is no function.
	Format string
	// Paths is the SQL expression for a path or a list of paths, as a part for Build.
	Paths   any
	Options []Option
}

// Option is a named argument.
type Option struct {
	Name  Name
	Value Span // empty for true
}

// readers gives the format of each function that makes rows of a file.
var readers = map[string]string{
	"read_csv": "csv", "read_csv_auto": "csv", "read_xlsx": "xlsx", "read_parquet": "parquet", "parquet_scan": "parquet",
	"read_json": "json", "read_json_auto": "json", "read_ndjson": "json", "read_ndjson_auto": "json",
}

var fileName = base.LazyRegexp(`(?i)/|\.([ct]sv|jsonl?|ndjson|xlsx|parquet)(\.gz|\.zst)?$`)

// markTables marks the tokens of a whole statement that stand where a table is expected.
func (s Span) markTables() {
	type level struct{ inFrom, inCall bool } // inCall: inside a function that has FROM among its arguments
	levels, isNext := []level{{}}, false
	for i := range s.tokens {
		s.tokens[i].isTable = isNext
		switch at := &levels[len(levels)-1]; {
		case s.kind(i) != word && s.kind(i) != symbol:
			isNext = false
		case s.is(i, ","):
			isNext = at.inFrom
		case s.is(i, "(", "[", "{"):
			isNext = isNext && s.is(i, "(")
			levels = append(levels, level{isNext, s.is(i-1, "EXTRACT", "TRIM", "SUBSTRING", "OVERLAY")})
		case s.is(i, ")", "]", "}"):
			levels, isNext = levels[:len(levels)-1], false
		case s.is(i, "FROM"):
			isNext = !at.inCall && !s.is(i-2, "IS DISTINCT", "NOT DISTINCT")
			at.inFrom = at.inFrom || isNext
		case s.is(i, "USING") && len(levels) == 1 && !s.is(i+1, "SAMPLE"), s.is(i, "JOIN"):
			at.inFrom, isNext = true, true
		case s.is(i, "SELECT", "VALUES", "WITH", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "QUALIFY", "WINDOW", "WHEN MATCHED", "WHEN NOT MATCHED"):
			at.inFrom, isNext = false, false
		default:
			isNext = s.is(i, "TABLE", "SUMMARIZE", "PIVOT", "UNPIVOT", "DESCRIBE", "LATERAL") || i == 0 && s.is(i, "DESC")
		}
	}
}

// file returns the File that starts at a token, or nil.
func (s Span) file(i int) (*File, error) {
	if s.kind(i) == blank || !s.tokens[i].isTable {
		return nil, nil
	}
	name := s.unquoted(i)
	if format := readers[strings.ToLower(name)]; format != "" && s.is(i+1, "(") {
		f, p := &File{Name: name, Format: format}, parser{Span: s, next: i + 1}
		p.bracketed(func() {
			if f.Paths == nil {
				f.Paths = p.until("a file's name", ",")
			} else if option := p.takeName("an option"); p.take(": =", "= >", "=") {
				f.Options = append(f.Options, Option{option, p.until("a value", ",")})
			} else if p.sees(",", ")") {
				f.Options = append(f.Options, Option{Name: option})
			} else {
				p.fail("expected =, as in delimiter = ';'")
			}
		})
		f.At = s.slice(i, p.next)
		return f, p.err
	}
	end := i + 1
	for ; s.kind(i) == word && !s.is(i, "main") && s.is(end, ".") && s.kind(end+1) == word; end += 2 { // as in FROM a.csv
		name += "." + s.text(end+1)
	}
	if s.kind(i) != literal && !fileName().MatchString(name) || s.is(end, "VERSION AS OF", "TIMESTAMP AS OF", "FOR") || s.kind(i) == symbol {
		return nil, nil
	}
	stem, _, _ := strings.Cut(path.Base(name), ".")
	f := &File{At: s.slice(i, end), Name: cmp.Or(stem, name), Paths: s.text(i)}
	if s.isName(i) {
		f.Paths = Literal(name)
	}
	if s.kind(i) == quotedName {
		f.Quoted = name
	}
	return f, nil
}

// fileOfStar returns the first table of a query, if that is a file and the token is the * of the query's select list.
func (s Span) fileOfStar(i int) (*File, error) {
	if !s.is(i, "*") || !s.is(i-1, "SELECT", "DISTINCT", ",") || !s.is(i+1, ",", "FROM") {
		return nil, nil
	}
	return s.fileFrom(i)
}

// FirstFile returns the first table of a query if that is a file, or else nil.
func (s Span) FirstFile() *File {
	f, _ := s.fileFrom(0) // Build reports the error
	return f
}

func (s Span) fileFrom(i int) (*File, error) {
	for ; i < len(s.tokens) && !s.is(i, ")"); i = s.skip(i) {
		if s.tokens[i].isTable {
			return s.file(i)
		}
	}
	return nil, nil
}

// IsRowsOfFile reports whether a query only filters and sorts the rows of one file, and returns its columns unchanged.
func (s Span) IsRowsOfFile() bool {
	next := max(s.match(0, "SELECT * FROM"), s.match(0, "SELECT DISTINCT * FROM"), s.match(0, "FROM"))
	f, err := s.file(next)
	if err != nil || f == nil || next == 0 {
		return false
	}
	endsFrom := func() bool {
		return next == len(s.tokens) || s.is(next, "WHERE", "QUALIFY", "ORDER BY", "LIMIT", "OFFSET", "USING SAMPLE", "TABLESAMPLE")
	}
	if next += len(f.At.tokens); !endsFrom() { // an alias
		next += s.match(next, "AS") + 1
	}
	if !endsFrom() {
		return false
	}
	for next < len(s.tokens) && !s.is(next, "UNION", "EXCEPT", "INTERSECT") {
		next = s.skip(next)
	}
	return next == len(s.tokens)
}

// WholeFile returns the file of a query that selects all rows and columns of one file, or nil.
func (s Span) WholeFile() *File {
	start := max(s.match(0, "SELECT * FROM"), s.match(0, "FROM"))
	if f, err := s.file(start); err == nil && f != nil && start > 0 && start+len(f.At.tokens) == len(s.tokens) {
		return f
	}
	return nil
}
