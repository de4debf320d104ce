import os

from support import InScratch, tools


class FilterFile(InScratch):
    def filtered(self, text, *arguments, **options):
        self.write("file", text)
        tools.filter_file(*arguments, "file", **options)
        return self.read("file")

    def test_anchors_hold_for_each_line(self):
        self.assertEqual(self.filtered("CC=a\nXCC=b\n", "^CC=.*$", "CC=c"), "CC=c\nXCC=b\n")

    def test_only_groups_and_doubled_backslashes_are_escapes(self):
        self.assertEqual(self.filtered("ab\n", "(a)(b)", r"\2\1 \n \\ \$"), "ba \\n \\ \\$\n")

    def test_a_literal_pattern(self):
        self.assertEqual(self.filtered("a.* ab\n", "a.*", "x", string=True), "x ab\n")

    def test_a_function_as_the_replacement(self):
        self.assertEqual(self.filtered("ab\n", "a", lambda m: m.group().upper()), "Ab\n")

    def test_bounds(self):
        text = self.filtered("n\n begin\nn\nend\nn\n", "n", "y", start_at="begin", stop_at="end")
        self.assertEqual(text, "n\n begin\ny\nend\nn\n")

    def test_bytes_that_are_not_utf8_survive(self):
        self.assertEqual(self.filtered("caf\udce9 a\n", " a", " b"), "caf\udce9 b\n")

    def test_dos_line_ends_survive(self):
        self.assertEqual(self.filtered("a\r\n", "a", "b"), "b\r\n")

    def test_a_read_only_script_keeps_its_mode(self):
        self.write("script", "a\n", 0o555)
        tools.FileFilter("script").filter("a", "b", backup=True)
        self.assertEqual((self.read("script"), self.read("script~")), ("b\n", "a\n"))
        self.assertEqual(os.stat("script").st_mode & 0o777, 0o555)

    def test_a_missing_file_is_an_error_unless_excused(self):
        tools.filter_file("a", "b", "missing", ignore_absent=True)
        with self.assertRaises(FileNotFoundError):
            tools.filter_file("a", "b", "missing")

    def test_sed_delimiters(self):
        self.write("file", "s@a@b@g\nsed -e 's@c@d@' me@host\n")
        tools.change_sed_delimiter("@", ";", "file")
        self.assertEqual(self.read("file"), "s;a;b;g\nsed -e 's;c;d;' me@host\n")


class LongShebangs(InScratch):
    def test_only_a_long_first_line_moves_below_sbangs(self):
        long, short = f"#!{'/' * 300}bin/sh -u\necho\n", "#!/bin/sh -u\necho\n"
        for name, text in (("long", long), ("short", short)):
            self.write(name, text, 0o755)
            self.assertEqual(tools.filter_shebang(name), name == "long")
        self.assertEqual(self.read("long"), "#!/bin/sh /build/wrappers/sbang\n" + long)
        self.assertEqual(self.read("short"), short)
