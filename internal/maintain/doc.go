// Package maintain has the jobs that look after a lake. Compact, Vacuum and Backup are in this package, and the larger
// jobs are in the packages below it:
//
//   - restore makes a new version with the rows of an older one;
//   - purge erases rows from all of a table's history;
//   - check verifies a lake, and repairs what can be derived again;
//   - inventory, which these jobs share, lists what a table's kept versions need and deletes the rest.
//
// Compact and restore are ordinary writes. Vacuum, purge, check and backup hold the lake's maintenance lock, so no file
// is deleted under a check or a backup. Readers go on during every job. Writers wait only for a restore, a purge or a
// repair of their table. A job that is killed leaves every kept version readable, and running it again finishes it.
package maintain
