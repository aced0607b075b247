# A build in which one slow compile, behind a generated header, bounds the run.
CXXFLAGS = -O1

program: main.o parser.o tables.o
	$(CXX) $^ -o $@

# Were tables.o to end just as the header is made, either could be what make last waited for.
parser.o tables.o: grammar.h

grammar.h:
	sleep 0.5
	echo '#include <regex>' >$@

main.cc:
	echo 'int main() {}' >$@

parser.cc:
	printf '#include "grammar.h"\nstd::regex word("[a-z]+");\n' >$@

tables.cc:
	printf '#include <map>\nstd::map<int, int> table{{1, 2}};\n' >$@
