from seqlaws_benchmarks.peers.table import main

if __name__ == "__main__":
    main()
