from support import InScratch, tools


class DynamicSection(InScratch):
    def setUp(self):
        super().setUp()
        self.write("x.c", "int x;\n")
        link = "-Wl,-soname,libx.so.1,-rpath,/somewhere,--no-as-needed"
        tools.Executable("gcc")("-shared", "-fPIC", link, "x.c", "-lm", "-o", "libx.so")

    def parsed(self):
        with open("libx.so", "rb") as file:
            return tools.parse_elf(file, dynamic_section=True)

    def test_reading(self):
        elf = self.parsed()
        self.assertEqual((elf.dt_soname_str, elf.dt_rpath_str), (b"libx.so.1", b"/somewhere"))
        self.assertEqual(elf.dt_needed_strs, [b"libm.so.6", b"libc.so.6"])

    def test_removing_entries(self):
        tools.delete_rpath("libx.so")
        with open("libx.so", "rb+") as file:
            elf = tools.parse_elf(file, dynamic_section=True)
            tools.delete_needed_from_elf(file, elf, b"libm.so.6")
        self.assertEqual(self.parsed().dt_needed_strs, [b"libc.so.6"])
        self.assertFalse(self.parsed().has_rpath)
