package catalog

import (
	"fmt"
	"strings"

	"lakefs-mount/meta"
)

// Settings is the text that connects one engine to the catalog.
type Settings struct {
	Engine string `json:"engine"`
	Where  string `json:"where"` // the place to paste it
	Text   string `json:"text"`
}

// Settings returns each engine's settings for the catalog at a URL, under the name lake. They name the
// variable that holds the token, never the token. Storage's credentials are left to each engine's usual sources.
func (c *Catalog) Settings(uri, tokenVariable string) []Settings {
	const replace = "SQL, with each $VARIABLE replaced by its value"
	return []Settings{
		{"Spark", "conf/spark-defaults.conf; before Spark 4, with the token itself", forSpark(uri, tokenVariable)},
		{"Trino", "etc/catalog/lake.properties", c.forTrino(uri, tokenVariable)},
		{"Flink", replace, forFlink(uri, tokenVariable)},
		{"pyiceberg", "Python", forPython(uri, tokenVariable)},
		{"DuckDB", replace, c.forDuckDB(uri, tokenVariable)},
	}
}

func lines(each ...string) string { return strings.Join(each, "\n") + "\n" }

func quoteSQL(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func forSpark(uri, token string) string {
	return lines(
		"spark.sql.extensions=org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
		"spark.sql.catalog.lake=org.apache.iceberg.spark.SparkCatalog",
		"spark.sql.catalog.lake.type=rest",
		"spark.sql.catalog.lake.uri="+uri,
		"spark.sql.catalog.lake.token=${env:"+token+"}",
		"spark.sql.catalog.lake.default-namespace="+meta.Main,
		"spark.sql.catalog.lake.cache-enabled=false", // or a table in steady use never shows other writers' commits
	)
}

// forTrino has the settings of storage too, as Trino ignores the catalog's defaults.
func (c *Catalog) forTrino(uri, token string) string {
	text := lines(
		"connector.name=iceberg",
		"iceberg.catalog.type=rest",
		"iceberg.rest-catalog.uri="+uri,
		"iceberg.rest-catalog.security=OAUTH2",
		"iceberg.rest-catalog.oauth2.token=${ENV:"+token+"}",
	)
	if c.storage.Region == "" {
		return text + lines("fs.hadoop.enabled=true")
	}
	text += lines("fs.native-s3.enabled=true", "s3.region="+c.storage.Region)
	if c.storage.URL != "" {
		text += lines("s3.endpoint="+c.storage.URL, "s3.path-style-access=true")
	}
	return text
}

func forFlink(uri, token string) string {
	return lines(
		"CREATE CATALOG lake WITH (",
		"  'type' = 'iceberg', 'catalog-type' = 'rest', 'uri' = "+quoteSQL(uri)+",",
		"  'token' = '$"+token+"', 'default-database' = '"+meta.Main+"', 'cache-enabled' = 'false');",
	)
}

func forPython(uri, token string) string {
	return lines(
		"import os",
		"from pyiceberg.catalog import load_catalog",
		"",
		fmt.Sprintf(`lake = load_catalog("lake", type="rest", uri=%q, token=os.environ[%q])`, uri, token),
	)
}

// forDuckDB names the default schema, without which DuckDB finds no schema called main. It only reads,
// since DuckDB would write its position deletes beside the lake's data files, where no commit may name them.
func (c *Catalog) forDuckDB(uri, token string) string {
	attach := "ATTACH 'lake' AS lake (TYPE iceberg, ENDPOINT " + quoteSQL(uri) + ", TOKEN '$" + token + "',\n  READ_ONLY, DEFAULT_SCHEMA " + quoteSQL(meta.Main)
	if c.storage.Region == "" {
		return lines(attach + ");")
	}
	secret := "CREATE SECRET lake (TYPE s3, KEY_ID '$AWS_ACCESS_KEY_ID', SECRET '$AWS_SECRET_ACCESS_KEY', REGION " + quoteSQL(c.storage.Region)
	if scheme, host, isSet := strings.Cut(c.storage.URL, "://"); isSet {
		secret += fmt.Sprintf(",\n  ENDPOINT %s, URL_STYLE 'path', USE_SSL %t", quoteSQL(strings.TrimSuffix(host, "/")), scheme == "https")
	}
	return lines(secret+");", attach+", ACCESS_DELEGATION_MODE 'none');")
}
