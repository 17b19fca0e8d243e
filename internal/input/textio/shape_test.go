package textio

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// lines makes a file of a text in which " / " ends a line.
func lines(text string) string { return strings.ReplaceAll(text, " / ", "\n") + "\n" }

// shapes has files with their column names and rows, and a part of their notices.
var shapes = []struct{ text, flags, columns, want, notice string }{
	// Indexes and other unnamed columns.
	{text: ",sales / 2019,5 / 2021,6", want: "index sales [2019,5] [2021,6]", notice: `read as the column "index"`},
	{text: ",mpg / Mazda,21", want: `index mpg ["Mazda",21]`},
	{text: ",Full name / ada,Ada Lovelace / bob,Bob Moog", want: `index Full name ["ada","Ada Lovelace"] ["bob","Bob Moog"]`},
	{text: ",v / 2026-01-01,5", want: `index v ["2026-01-01",5]`},
	{text: ",v / 0,5 / 1,6 / 2,7", want: "v [5] [6] [7]", notice: "row numbers"},
	{text: `"","v" / "1",5 / "2",6`, want: "v [5] [6]"},
	{text: ",0 / 0,5 / 1,6", want: "0 [5] [6]"},
	{text: ",0 / 2026-01-01,5", want: `index 0 ["2026-01-01",5]`},
	{text: ",v / 0,5 / 1,6 / 0,7", want: "index v [0,5] [1,6] [0,7]"},
	{text: ",v / 0,5 / ,6", want: "index v [0,5] [null,6]"},
	{text: ",v / 00,5 / 01,6", want: `index v ["00",5] ["01",6]`},
	{text: ",,v / 0,a,5 / 1,b,6", want: `index index_2 v [0,"a",5] [1,"b",6]`},
	{text: ",Index,v / a,7,5", want: `index_2 Index v ["a",7,5]`},
	{text: ",index,v / 0,7,5", columns: "index int, v int", want: "index v [7,5]"},
	{text: ",v / 0,5 / 1,6", columns: "index int, v int", want: "index v [0,5] [1,6]"},
	{text: ",v / 7,5 / 8,6", columns: "v int", want: "v [5] [6]", notice: "row numbers"},
	{text: ",v / 2019,5 / 3,6 / 3,7", columns: "v int", want: "v [5] [6] [7]", notice: "row numbers"},
	{text: ",v / 7,5 / 8,6", want: "index v [7,5] [8,6]"},
	{text: ",v / 20000000,5 / 20000001,6", columns: "v int", want: "v [5] [6]"},
	{text: "Sales /  / ,2019,2020 / east,1,2", want: `index 2019 2020 ["east",1,2]`},
	{text: ",Report / a,b / 1,2", want: "a b [1,2]"},
	{text: "a,,c, / 1,x,y, / 2,z,w,late", want: `a column2 c column4 [1,"x","y",null] [2,"z","w","late"]`, notice: "no name for column 2"},
	{text: "a,b, / " + strings.Repeat("1,2, / ", 200) + "1,2,x", want: "a b column3 " + strings.Repeat("[1,2,null] ", 200) + `[1,2,"x"]`},

	// R's write.table.
	{text: `"mpg" "cyl" / "Mazda RX4" 21 6 / "Datsun" 22.8 4`, want: `index mpg cyl ["Mazda RX4",21,6] ["Datsun",22.8,4]`},
	{text: `"mpg" / "Mazda" 21`, want: `index mpg ["Mazda",21]`},
	{text: `"id","name" / "1",7,"Ada"`, want: `id name [7,"Ada"]`},
	{text: "mpg,cyl / Mazda,21,6 / Datsun,22,4", want: `index mpg cyl ["Mazda",21,6] ["Datsun",22,4]`},
	{text: "# genes / a\tb / 1\t5\tx / 2\t6\t", want: `a b [5,"x"] [6,null]`},
	{text: "a,b / x,1, / y,2,", want: `a b ["x",1] ["y",2]`},

	// Repeated names.
	{text: "School,Women,School,Men / a,1,b,2", want: `School Women School_2 Men ["a",1,"b",2]`, notice: `read as "School_2"`},
	{text: "a,A,a_2,a / 1,2,3,4", want: "a A_3 a_2 a_4 [1,2,3,4]"},

	// Rows that leave out their last values.
	{text: "id,name,note / 1,Ada / 2,Bob / 3,Cy,x / 4", want: `id name note [1,"Ada",null] [2,"Bob",null] [3,"Cy","x"] [4,null,null]`, notice: "3 rows with fewer values"},
	{text: "name,city,note / Ada,Rome / Bob,Oslo", want: `name city note ["Ada","Rome",null] ["Bob","Oslo",null]`},
	{text: "name,city,note / Ada,Rome / Bob,Oslo,x / Cy,Rio", want: `name city note ["Ada","Rome",null] ["Bob","Oslo","x"] ["Cy","Rio",null]`},
	{text: "Report / id,a,b / 1,x / 2,y", want: `id a b [1,"x",null] [2,"y",null]`},
	{text: "name,age / Ada,3 / Bob", want: `name age ["Ada",3] ["Bob",null]`},
	{text: "name,note / Ada King / Bob Moog,x / Cy", want: `name note ["Ada King",null] ["Bob Moog","x"] ["Cy",null]`},
	{text: "id,note / 9,x / 10 / 11,y", want: `id note [9,"x"] [10,null] [11,"y"]`},
	{text: "name,age / Ada,3 / Bob Moog", flags: "skip-lines=none", want: `name age ["Ada",3] ["Bob Moog",null]`},

	// Totals, units and notes.
	{text: "id,n / 1,10 / 2,20 / Total,30", want: "id n [1,10] [2,20]", notice: `a row of totals in line 4, "Total,30"`},
	{text: "id,n / 1,10 / Total,10", columns: "id int, n int", want: "id n [1,10]"},
	{text: "k,n / a,0.1 / b,0.2 /  / TOTAL:,0.3 / Source: a survey, 2026", want: `k n ["a",0.1] ["b",0.2]`, notice: "a note in line 6"},
	{text: "k;n / a;1.000,5 / b;2,5 / Summe;1.003,0", want: `k n ["a",1000.5] ["b",2.5]`},
	{text: "k,n / a,1001 / b,2 / Итого,1003", want: `k n ["a",1001] ["b",2]`},
	{text: `"k","n" / "a",1001 / "b",2 / "Total",1003`, want: `k n ["a",1001] ["b",2]`},
	{text: ",k,n / 0,a,1 / 1,b,2 / Total,ab,3", want: `k n ["a",1] ["b",2]`},
	{text: ",k,n / 0,a,1001 / 1,b,2 / 2,Total,1003", want: `k n ["a",1001] ["b",2]`},
	{text: "r,k,n / E,a,1 / E,b,2 / E Total,,3 / W,c,4 / W Total,,4 / Grand Total,,7", want: `r k n ["E","a",1] ["E","b",2] ["W","c",4]`, notice: "with 2 more"},
	{text: "k,n / a,1 / b,2 / Total,3 / c,4 / d,5 / Total,9", want: `k n ["a",1] ["b",2] ["c",4] ["d",5]`},
	{text: "id,n / 1,2 / (1 row)", want: "id n [1,2]"},
	{text: "id,w,v / ,kg,m/s / 1,2,3", want: "id w v [1,2,3]", notice: "a row of units in line 2"},
	{text: "id,w / -,[kg] / 1,2", columns: "id int, w int", want: "id w [1,2]"},
	{text: "k,n / a,1 / b,2 / Total,3", flags: "skip-lines=none", want: `k n ["a",1] ["b",2] ["Total",3]`},
	{text: `"x" y / k,n / a,1 / b,2 / c,3 / "y" z / d,4 / e,5 /  / ,`, flags: "skip-lines=1,4-6,last", want: `k n ["a",1] ["d",4]`, notice: "1,4-6,last"},

	// Data rows that look like footers.
	{text: "firm,n / Shell,5 / Total,7 / BP,3", want: `firm n ["Shell",5] ["Total",7] ["BP",3]`},
	{text: "firm,n / Shell,5 / BP,3 / Total,4", want: `firm n ["Shell",5] ["BP",3] ["Total",4]`},
	{text: "firm,n / Total,4", want: `firm n ["Total",4]`},
	{text: "firm,land,n / Shell,UK,5 / BP,UK,3 / Total,FR,9", want: `firm land n ["Shell","UK",5] ["BP","UK",3] ["Total","FR",9]`},
	{text: "film,n / Up,5 / It,3 / Total Recall,9", want: `film n ["Up",5] ["It",3] ["Total Recall",9]`},
	{text: `k,n / a,1 / b,2 / "Total",3`, want: `k n ["a",1] ["b",2] ["Total",3]`},
	{text: "s,y,n / M,2020,1 / F,2020,2 / Total,2020,3 / M,2021,2 / F,2021,2 / Total,2021,4", want: `s y n ["M",2020,1] ["F",2020,2] ["Total",2020,3] ["M",2021,2] ["F",2021,2] ["Total",2021,4]`},
	{text: "task,n / buy milk, / Note: call Bob,", want: `task n ["buy milk",null] ["Note: call Bob",null]`},
	{text: "k,unit,n / a,kg, / b,m,2", want: `k unit n ["a","kg",null] ["b","m",2]`},
	{text: "firm,n,m / Shell,380,60 / BP,300,90 / Total,390,101", want: `firm n m ["Shell",380,60] ["BP",300,90] ["Total",390,101]`},
	{text: "name,age / Ravi,30 / Anil,25 / Suma,61", want: `name age ["Ravi",30] ["Anil",25] ["Suma",61]`},
	{text: "name,age / Ada King,3 /  / Cy Young,", want: `name age ["Ada King",3] ["Cy Young",null]`},

	// Numbers as names.
	{text: "country,1990,2005 / x,1995,2001", want: `country 1990 2005 ["x",1995,2001]`},
	{text: "name,1,2 / Ada,5,3", want: `name 1 2 ["Ada",5,3]`},
	{text: ",10,20 / a,1,2 / b,3,4", want: `index 10 20 ["a",1,2] ["b",3,4]`},
	{text: `"","1.5","2.5" / "9.4",0,1`, want: `index 1.5 2.5 ["9.4",0,1]`},
	{text: "1,2,3 / 0.5,0.7,0.1", want: "1 2 3 [0.5,0.7,0.1]"},
	{text: "1,2,3 / 4,5,6", flags: "header=1", want: "1 2 3 [4,5,6]"},
}

func (o outcome) namesAndValues() string {
	var text string
	for _, f := range o.layout.Schema.Fields {
		text += f.Name + " "
	}
	return text + o.values()
}

func TestShapes(t *testing.T) {
	for _, c := range shapes {
		in := input{text: lines(c.text), flags: c.flags, columns: c.columns}
		forEachBlockSize(func() {
			if out, err := in.load(t); err != nil {
				t.Errorf("%.100q fails with %v", c.text, err)
			} else if got := out.namesAndValues(); got != c.want || !strings.Contains(out.notices, c.notice) {
				t.Errorf("%.100q reads as\n%.200s, with %q; want\n%.200s, with %q", c.text, got, out.notices, c.want, c.notice)
			}
		})
		checkInput(t, in)
		checkValidator(t, in)
	}
}

var ambiguousShapes = []struct{ text, columns, want string }{
	{text: ",v / a,5", columns: "v int", want: `row 1: its index has no name but holds data, such as "a"`},
	{text: ",v / 2019,5 / 2021,6", columns: "v int", want: "index=False"},
	{text: ",v / 2019,5 / 2020,6", columns: "v int", want: "index=False"},
	{text: ",v / 101,5 / -205,6", columns: "v int", want: "index=False"},
	{text: ",v / 20260101,5 / 20251231,6", columns: "v int", want: "index=False"},
	{text: "a,,b / 1,,2 / 1,x,2", columns: "a int, b int", want: `row 2: column 2 has no name but holds "x"`},

	// One stray delimiter in each row is not a row name.
	{text: "id,price / 1,2,5 / 2,3,75", want: "line 2: it has 3 values"},
	{text: "tea,price / Assam,2,50 / Oolong,3,75", want: "line 2: it has 3 values"},
	{text: "who,age / Smith, John,5 / Doe, Jane,6", want: "line 2: it has 3 values"},
	{text: `"a","b" / "x",1,2 / "y",3 / "z",4,5`, want: "it has 3 values"},

	// Short records that are not data rows.
	{text: "id,text,n / 1,a,2 / 2,first / second,3", want: `line 4: it has 2 values but the header has 3, and "second" is unlike`},
	{text: "a,b,c / p,q,r / x,first / second,y", want: "line 4: it has 2 values but the header has 3, and may be the rest"},
	{text: "id,text / 1,first / second / 2,x", want: "line 3: it has 1 value"},
	{text: "k,text / a,first / and second / b,x", want: "line 3: it has 1 value"},
	{text: "name,note / Ada King,x / Bob Moog / Cy,y", want: "line 3: it has 1 value but the header has 2, and may be the rest"},
	{text: "a,b,c / p,q,Dear Bob / thanks, and bye / x,y,z", want: "line 3: it has 2 values but the header has 3, and may be the rest"},
	{text: "id,address / 1,Main St / 90210 / 2,x", want: "line 3: it has 1 value but the header has 2, and may be the rest"},
	{text: "a,b,c / " + strings.Repeat("p,q,r / ", 5) + "x,y", columns: "a string, b string, c string", want: "looks cut off"},
	{text: "a,b,c / p,q, / x,y", want: "looks cut off"},
	{text: "a,b,c / 1,2,3 / 4;5;6", want: "';' between them"},
	{text: "a,b,c / x,y,z / Figures are rounded", want: "--skip-lines last"},
	{text: "a,b,c / x,y,z /  / d,e / u,v", want: "line 4: it has 2 values but the header has 3, and follows an empty line"},
	{text: "id,a,b / 1,2,3 / team,size / 4,5", want: "line 3: it has 2 values"},
	{text: "Staff, by city, 2026 / name,city / Ada,Rome", want: "--header"},

	{text: "id,n / 1,10 / 2,20 / Total,31", want: `line 4: "Total,31" looks like a row of totals`},
	{text: "k,n / a,10 / b,20 / Total,31", want: "--skip-lines last"},
	{text: "firm,n / Shell,5 / BP,3 / Total,8", want: "looks like a row of totals"},
	{text: "k,n / a,1 / b,2 / c,3 / ,6", want: "looks like a row of totals"},
	{text: "k,n / a,1 / b,2 / c,3 / ,6", columns: "k string, n int", want: "looks like a row of totals"},
	{text: "firm,n / Shell,0 / BP,25 / Eni,0 / Esso,0 / Total,25", want: "looks like a row of totals"},
	{text: "item,price / Colgate,3.49 / Colgate Total,3.49 / Crest,2.99", want: "looks like a row of totals"},
	{text: "code,city,n / 1,Rome,5 / Total Wine,Oslo,5", want: "looks like a row of totals"},
	{text: "task,who,due / shop,Ada,May / Note: call Bob,,", want: "looks like a note"},
	{text: "task,who / shop,Ada /  / cook,Bob /  / Note: call Cy,", want: "looks like a note"},
	{text: "id,n / 1,10 / 2,20 / Average,15", want: "--skip-lines last"},
	{text: "size,len / L,m / 5,3 / 6,4", want: "looks like a row of units"},
	{text: "k,n,mean / a,10,2 / b,20,4 / Total,30,3", want: "not all the sums"},
	{text: "k,n / a,1 / b,2 / Total,3 / c,4", want: "--skip-lines 4,"},
	{text: "k,n / Total,3 / a,1 / b,2", want: "--skip-lines 2,"},
	{text: "k,n / a,1 / Subtotal,2 / b,2 / Subtotal,5 / c,1", want: "--skip-lines 3,5,"},
	{text: "k,n / a,1 / b,2 / Total Wine,3", want: "looks like a row of totals"},
	{text: "id,n / 1,2 / All figures are rounded,", want: "looks like a note"},
	{text: "k,w / text,kg / a,1", want: "looks like a row of units"},
	{text: "id,sugar,cells / ,mg/dL,10^3/uL / 1,90,5.5", want: "looks like a row of units"},
	{text: "k,n / ,- / a,1", want: "looks like a row of units"},
	{text: "id,flow / -,(cfs) / 1,90", want: "--skip-lines 2,"},
	{text: "day,heat / UTC,degrees_C / 2026-01-01,5", want: "--skip-lines 2,"},
	{text: "id,n / 1,10.25 / 2,20.5 / ,30.75", want: "looks like a row of totals"},
	{text: ",v,v / ,sum,mean / 0,1,2", want: "a second line of the header"},
	{text: "1,2,3 / 4,5,6", want: "--header 1 if those are the names of its columns, or --header none"},
}

var skipAdvice = regexp.MustCompile(`(?:out|data) with --skip-lines ([\w,]*\w)`)

func TestAmbiguousShapesAreRefusedWithAdviceThatWorks(t *testing.T) {
	forEachBlockSize(func() {
		for _, c := range ambiguousShapes {
			in := input{text: lines(c.text), columns: c.columns}
			_, err := in.load(t)
			if !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("%q fails with %v; want %q", c.text, err, c.want)
			}
			for _, advice := range skipAdvice.FindAllStringSubmatch(fmt.Sprint(err), -1) {
				in.flags = "skip-lines=" + advice[1]
				if _, err := in.load(t); err != nil {
					t.Errorf("%q with %s fails with %v", c.text, in.flags, err)
				}
			}
		}
	})
}

// A file that is longer than the sniffed sample is classified only for good reason.
func TestTotalsInALargeFile(t *testing.T) {
	const rows = 20_000
	start := "k,n\n" + strings.Repeat("somewhere,1\n", rows)
	for end, want := range map[string]string{
		"Total Wine,5 / ,6 / East,1":                   "20003 rows",
		"Total Wine,5":                                 "20001 rows",
		"somewhere Total,20000 / Total,20000":          "20000 rows",
		",20000":                                       `line 20002: ",20000" looks like a row of totals`,
		"Total fruit,20000 / a,2 / b,3 / Total nuts,5": "--skip-lines 20002,20005,",
	} {
		out, err := input{text: start + lines(end), columns: "k string, n int"}.load(t)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(strings.Count(out.values(), "["), " rows")
		}
		if !strings.Contains(got, want) {
			t.Errorf("with %q at its end it gives %s; want %s", end, got, want)
		}
	}
}

func TestALastLineThatIsCutOffIsRefused(t *testing.T) {
	in := input{text: "id,a,b\n1,x\n2,y,z\n3,w"}
	for _, in.flags = range []string{"", "skip-lines=none"} {
		if _, err := in.load(t); !strings.Contains(fmt.Sprint(err), "line 4: it has 2 values but the header has 3 and no line end") {
			t.Errorf("with %q it fails with %v", in.flags, err)
		}
	}
	in.flags = "skip-lines=last"
	if out, err := in.load(t); err != nil || out.values() != `[1,"x",null] [2,"y","z"]` {
		t.Errorf("without its last line it gives %v", err)
	}
}

func FuzzShapes(f *testing.F) {
	for i, c := range shapes {
		f.Add(lines(c.text), uint8(i))
	}
	for i, c := range ambiguousShapes {
		f.Add(lines(c.text), uint8(i))
	}
	f.Fuzz(func(t *testing.T, text string, flags uint8) {
		checkInput(t, input{text: text, flags: []string{"", "", "header=none", "skip-lines=2,last", "skip-lines=none"}[flags%5]})
	})
}
