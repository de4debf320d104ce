from spack.package import *
from spack_repo.core.build_systems.autotools import AutotoolsPackage
from spack_repo.core.build_systems.detection import DetectedByVersion
from spack_repo.core.build_systems.gnu import GNUMirrorPackage


class Gmake(AutotoolsPackage, GNUMirrorPackage, DetectedByVersion):
    """GNU make. The base has the host's; depend on this to choose the version."""

    homepage = "https://www.gnu.org/software/make/"
    gnu_mirror_path = "make/make-4.3.tar.gz"
    executables = ["^g?make$"]
    version_pattern = r"GNU Make (\S+)"
    tags = ["build-tools"]

    license("GPL-3.0-or-later")

    version(
        "4.4.1-ds",
        sha256="3b16b00ea1079af9f8096bbc71ff7cc00c249fc6a862003da3c42308a0adb0fe",
        url="",
        extension="tar.xz",
        preferred=True,
    )
    version("4.4.1", sha256="dd16fb1d67bfab79a72f5e8390735c49e3e8e70b4945a15ab1f81ddb78658fb3")
    version(
        "4.3-ds",
        sha256="be4c17542578824e745f83bcd2a9ba264206187247cb6a5f5df99b0a9d1f9047",
        url="",
        extension="tar.gz",
        preferred=True,
    )
    version("4.3", sha256="e05fdde47c5f7ca45cb697e973894ff4f5d79e13b750ed57d7b66d8defc78e19")

    depends_on("c", type="build")
    for tool in ("autoconf", "automake", "pkgconfig"):
        depends_on(tool, type="build", when="@=4.3-ds")

    @run_before("configure", when="@=4.4.1-ds")
    def leave_out_documentation(self):
        # The repack has no documentation, but its configure script and makefile still expect some.
        mkdirp("doc")
        touch("doc/Makefile.in")
        filter_file(r"^SUBDIRS *=.*", "SUBDIRS = lib", "Makefile.in")
        filter_file(r"^man_MANS.*", "man_MANS =", "Makefile.in")

    @when("@=4.3-ds")
    def patch(self):
        # Regenerating the translations' machinery would take gettext, and they are turned off.
        filter_file(r"^AM_GNU_GETTEXT.*|po/Makefile\.in", "", "configure.ac")
        filter_file(r"^SUBDIRS *=.*", "SUBDIRS = lib", "Makefile.am")
        filter_file("@LIBINTL@", "$(LIBINTL)", "Makefile.am")
        # The repack has no documentation, and names the top makefile where doc's once stood.
        filter_file(r" Makefile \\$", r" \\", "configure.ac")
        filter_file(r"^man_MANS.*", "", "Makefile.am")

    def configure_args(self):
        return ["--without-guile", "--disable-nls"]

    def setup_dependent_package(self, module, dependent_spec):
        module.make = module.gmake = MakeExecutable(self.prefix.bin.make, jobs=module.make_jobs)
