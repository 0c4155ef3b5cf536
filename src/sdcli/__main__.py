from sdcli.main import main

if __name__ == "__main__":
    main()
