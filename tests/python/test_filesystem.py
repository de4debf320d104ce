import os

from support import InScratch, tools


class Copying(InScratch):
    def test_install_makes_files_readable_and_keeps_them_executable(self):
        self.write("a.h", mode=0o600)
        self.write("b.h", mode=0o755)
        tools.mkdirp("include")
        tools.install("*.h", "include")
        modes = [os.stat(f"include/{name}").st_mode & 0o777 for name in ("a.h", "b.h")]
        self.assertEqual(modes, [0o644, 0o755])

    def test_several_files_need_a_directory(self):
        self.write("a.h")
        self.write("b.h")
        with self.assertRaises(ValueError):
            tools.copy("*.h", "nowhere")

    def test_a_pattern_must_match(self):
        with self.assertRaises(OSError):
            tools.install("*.h", ".")

    def test_a_tree_is_merged_and_its_links_stay_inside(self):
        self.write("from/lib/x", "new")
        self.write("from/skipped/y")
        self.write("to/kept")
        os.symlink(f"{self.root}/from/lib/x", "from/absolute")
        os.symlink("lib", "from/relative")
        tools.install_tree("from", "to", ignore=lambda path: path == "skipped")
        self.assertEqual(sorted(os.listdir("to")), ["absolute", "kept", "lib", "relative"])
        self.assertEqual(os.readlink("to/absolute"), f"{self.root}/to/lib/x")
        self.assertEqual(os.readlink("to/relative"), "lib")

    def test_a_tree_cannot_be_copied_into_itself(self):
        self.write("from/x")
        with self.assertRaises(ValueError):
            tools.copy_tree("from", "from/inner")

    def test_a_removal_is_undone_when_the_block_fails(self):
        self.write("a.la", "text")
        with self.assertRaises(KeyError), tools.safe_remove("*.la"):
            self.assertFalse(os.path.exists("a.la"))
            raise KeyError
        self.assertEqual(self.read("a.la"), "text")
        with tools.safe_remove("*.la"):
            pass
        self.assertEqual(os.listdir("."), [])


class Searching(InScratch):
    def test_earlier_patterns_come_first(self):
        for path in ("a/b/1.c", "z/2.c", "3.h"):
            self.write(path)
        found = tools.find(self.root, ["*.c", "*.h"])
        self.assertEqual(self.relative(found), ["a/b/1.c", "z/2.c", "3.h"])
        self.assertEqual(self.relative(tools.find(self.root, "b/*.c")), ["a/b/1.c"])
        self.assertEqual(self.relative(tools.find(self.root, "*.c", max_depth=1)), ["z/2.c"])

    def test_a_loop_of_links_ends(self):
        self.write("a/x")
        os.symlink("..", "a/up")
        self.assertEqual(self.relative(tools.find(self.root, "x")), ["a/x"])

    def test_libraries_in_lib_hide_those_elsewhere(self):
        for path in ("lib/libz.so", "lib/libz.a", "share/libz.so"):
            self.write(path)
        shared = tools.find_libraries("libz", self.root, recursive=True)
        static = tools.find_libraries("libz", self.root, shared=False, recursive=True)
        self.assertEqual(self.relative(shared + static), ["lib/libz.so", "lib/libz.a"])
        self.assertFalse(tools.find_libraries("libz", self.root))

    def test_flags_for_libraries(self):
        libraries = tools.LibraryList(["/a/liblapack.so.3", "/a/libblas.a", "/b/libm.so"])
        self.assertEqual(libraries.ld_flags, "-L/a -L/b -llapack -lblas -lm")
        self.assertEqual(libraries[1:].joined(";"), "/a/libblas.a;/b/libm.so")

    def test_flags_for_headers(self):
        headers = tools.HeaderList(["/a/include/boost/x.hpp", "/b/y.h"])
        headers.add_macro("-DX")
        self.assertEqual(headers.cpp_flags, "-I/a/include -I/b -DX")
        self.assertEqual(headers.names, ["x", "y"])

    def test_a_prefix_grows_by_attribute(self):
        self.assertEqual(tools.Prefix("/p").share.man.join("a.1"), "/p/share/man/a.1")
