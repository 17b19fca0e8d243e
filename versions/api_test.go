package versions

import (
	"cmp"
	"flag"
	"fmt"
	"go/ast"
	"go/doc"
	"go/format"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
)

var updateAPI = flag.Bool("update-api", false, "rewrite testdata/api.golden")

// aliases are the public types that are declared in internal packages.
var aliases = map[string]reflect.Type{
	"AlterKind": reflect.TypeFor[AlterKind](), "Alteration": reflect.TypeFor[Alteration](), "AlterationError": reflect.TypeFor[AlterationError](),
	"Commit": reflect.TypeFor[Commit](), "DroppedInfo": reflect.TypeFor[DroppedInfo](), "Fault": reflect.TypeFor[Fault](), "Info": reflect.TypeFor[Info](),
	"Merge": reflect.TypeFor[Merge](), "Preview": reflect.TypeFor[Preview](), "Result": reflect.TypeFor[Result](), "Source": reflect.TypeFor[Source](),
	"TextOptions": reflect.TypeFor[TextOptions](), "Timestamp": reflect.TypeFor[Timestamp](), "VersionRange": reflect.TypeFor[VersionRange](),
	"BranchInfo": reflect.TypeFor[BranchInfo](), "LakeResult": reflect.TypeFor[LakeResult](), "TableResult": reflect.TypeFor[TableResult](),
	"MergeResult": reflect.TypeFor[MergeResult](), "Merged": reflect.TypeFor[Merged](), "Conflict": reflect.TypeFor[Conflict](),
	"ConflictError": reflect.TypeFor[ConflictError](), "LakeTag": reflect.TypeFor[LakeTag](), "Event": reflect.TypeFor[Event](),
	"TableDiff": reflect.TypeFor[TableDiff](), "TableVersion": reflect.TypeFor[TableVersion](), "DiffAlteration": reflect.TypeFor[DiffAlteration](),
	"RowChange": reflect.TypeFor[RowChange](), "RowEvent": reflect.TypeFor[RowEvent](),
}

// exposedBy returns what an alias exposes: its fields and its own methods, as names and declarations.
// Internal types go by their public names, so that they can move.
func exposedBy(t reflect.Type) (names, lines []string) {
	embedded := reflect.TypeFor[struct{}]()
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		if f := t.Field(i); f.IsExported() {
			if names, lines = append(names, f.Name), append(lines, fmt.Sprint(f.Name, " ", f.Type, " ", f.Tag)); f.Anonymous {
				embedded = f.Type
			}
		}
	}
	for m := range reflect.PointerTo(t).Methods() {
		if _, isPromoted := reflect.PointerTo(embedded).MethodByName(m.Name); !isPromoted {
			names, lines = append(names, m.Name), append(lines, fmt.Sprint(m.Name, " ", m.Type))
		}
	}
	for i := range lines {
		for name, alias := range aliases {
			lines[i] = regexp.MustCompile(`(lakefs-mount/internal/)?`+regexp.QuoteMeta(alias.String())+`\b`).ReplaceAllString(strings.TrimSpace(lines[i]), name)
		}
	}
	return names, lines
}

// describeAPI returns the exported declarations of a package, without comments, and the names of its functions, methods and types.
func describeAPI(t *testing.T, name string) (lines, names []string) {
	positions := token.NewFileSet()
	var files []*ast.File
	for _, file := range must(filepath.Glob(filepath.Join("..", name, "*.go"))) {
		if !strings.HasSuffix(file, "_test.go") {
			files = append(files, must(parser.ParseFile(positions, file, nil, parser.ParseComments)))
		}
	}
	p := must(doc.NewFromFiles(positions, files, name))
	text := func(node ast.Node) string {
		ast.Inspect(node, func(n ast.Node) bool {
			if f, isField := n.(*ast.Field); isField {
				f.Doc, f.Comment = nil, nil
			}
			return true
		})
		var out strings.Builder
		_ = format.Node(&out, token.NewFileSet(), node) // a builder takes all
		return strings.Join(strings.Fields(out.String()), " ")
	}
	add := func(values []*doc.Value, functions []*doc.Func) {
		for _, v := range values {
			for _, value := range v.Names {
				lines = append(lines, fmt.Sprint(name, ": ", v.Decl.Tok, " ", value))
			}
		}
		for _, f := range functions {
			lines, names = append(lines, name+": "+text(f.Decl)), append(names, f.Name)
		}
	}
	add(slices.Concat(p.Consts, p.Vars), p.Funcs)
	for _, declared := range p.Types {
		add(slices.Concat(declared.Consts, declared.Vars), slices.Concat(declared.Funcs, declared.Methods))
		spec, prefix := declared.Decl.Specs[0].(*ast.TypeSpec), name+": type "+declared.Name
		names = append(names, declared.Name)
		switch structure, isStruct := spec.Type.(*ast.StructType); {
		case spec.Assign.IsValid():
			members, declarations := exposedBy(aliases[declared.Name])
			lines = append(lines, prefix+" "+aliases[declared.Name].Kind().String())
			for i, member := range members {
				if lines = append(lines, prefix+", "+declarations[i]); !regexp.MustCompile(`\b` + member + `\b`).MatchString(declared.Doc) {
					t.Errorf("%s exposes %s, which its comment does not name", declared.Name, member)
				}
			}
		case isStruct:
			lines = append(lines, prefix+" struct")
			for _, f := range structure.Fields.List {
				tag := cmp.Or(f.Tag, new(ast.BasicLit)).Value
				lines = append(lines, strings.TrimSpace(fmt.Sprint(prefix, ", ", f.Names, " ", text(f.Type), " ", tag)))
			}
		default:
			lines = append(lines, prefix+" "+text(spec.Type))
		}
	}
	return lines, names
}

func TestPublicAPIIsPinnedAndDocumented(t *testing.T) {
	const golden = "testdata/api.golden"
	page := must(os.ReadFile("../docs/reference/go.md"))
	var api []string
	for _, name := range []string{"fusefs", "schema", "versions"} {
		lines, names := describeAPI(t, name)
		api = append(api, sorted(lines)...)
		for _, exported := range names {
			if !regexp.MustCompile(`\b` + exported + `\b`).Match(page) {
				t.Errorf("docs/reference/go.md does not name %s of package %s", exported, name)
			}
		}
	}
	if *updateAPI {
		if err := os.WriteFile(golden, []byte(strings.Join(api, "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if changes := diff.Diff(golden, must(os.ReadFile(golden)), "the code", []byte(strings.Join(api, "\n")+"\n")); changes != nil {
		t.Errorf("the public API has changed; if that is meant, run this test with -update-api\n%s", changes)
	}
}
